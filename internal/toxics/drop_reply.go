package toxics

// DropReply lets the upstream act and loses what it says.
type DropReply struct{ alwaysValid }

func (*DropReply) plan(p *Plan, a *Active, _ uint64) {
	if p.Drop == nil {
		p.Drop = a
	}
}
