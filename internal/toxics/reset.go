package toxics

// Reset answers a request with an RST.
type Reset struct{ alwaysValid }

func (*Reset) plan(p *Plan, a *Active, _ uint64) { p.Stop, p.Fate = a, WasReset }
