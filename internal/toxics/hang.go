package toxics

import "time"

// Hang takes a request and does nothing with it.
type Hang struct {
	Timeout time.Duration `key:"timeout,short" doc:"When to close the connection; true is never"`
}

// Validate implements Effect.
func (h *Hang) Validate() error { return checkTime("timeout", h.Timeout, 1) }

func (h *Hang) plan(p *Plan, a *Active, _ uint64) { p.Stop, p.Fate, p.HangFor = a, Hung, h.Timeout }
