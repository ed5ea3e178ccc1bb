//go:build !linux || portable

package relay

// refusalCounter cannot see what the kernel refuses here.
type refusalCounter struct{}

func (*Listener) countRefusals(_, _ bool) *refusalCounter { return nil }

func (*refusalCounter) read(bool) (total uint64, unsure bool) { return 0, true }

func (*refusalCounter) close() {}
