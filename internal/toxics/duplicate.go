package toxics

// Duplicate sends a request again once it has been answered. The client gets the first reply.
type Duplicate struct{ alwaysValid }

func (*Duplicate) suits(c *Call) bool { return !c.Unrepeatable }

func (*Duplicate) plan(p *Plan, a *Active, _ uint64) {
	if p.Repeat == nil {
		p.Repeat = a
	}
}
