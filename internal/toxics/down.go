package toxics

// Down makes the link stop listening.
type Down struct{ alwaysValid }
