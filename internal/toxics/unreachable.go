package toxics

// Unreachable is a host that has dropped off the network: connect() gets no
// answer, and connections that are open go silent as under a blackhole.
type Unreachable struct{ alwaysValid }

// Covers implements StreamEffect.
func (*Unreachable) Covers(Direction) bool { return true }

// Stage implements StreamEffect.
func (*Unreachable) Stage() Stage { return new(Blackhole).Stage() }
