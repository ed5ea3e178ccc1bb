package relay

import (
	"slices"

	"github.com/faultproxy/faultproxy/internal/toxics"
)

// roll is this connection's number among those that a fault has seen.
type roll struct {
	fault *toxics.FaultState
	n     uint64
	idle  *idleWatch
}

// Meets reports whether a fault of the link's is for this connection.
func (c *Conn) Meets(fault *toxics.Active) bool {
	return fault.Reaches(c.origin(), c.client.RemoteAddr(), c.opened)
}

// catchUp comes before any use of the chains.
func (c *Conn) catchUp() {
	if c.behind.Load() {
		c.link.mu.Lock()
		defer c.link.mu.Unlock()
		c.setFaults(c.link.streams)
	}
}

// setFaults brings the connection in line with its link's connection faults. The link's lock is held.
func (c *Conn) setFaults(faults []*toxics.Active) {
	var picked []*toxics.Active
	rolls := make([]roll, 0, len(faults))
	for _, a := range faults {
		if !c.Meets(a) {
			continue
		}
		r := c.rollOf(a)
		if r.fault == nil {
			r = roll{fault: a.FaultState, n: a.Next()}
		}
		if a.Fires(r.n) && c.hasIdled(&r, a) {
			picked = append(picked, a)
		}
		rolls = append(rolls, r)
	}
	c.setRolls(rolls)
	c.up.setFaults(picked)
	c.down.setFaults(picked)
	c.setPartition(picked)
	c.behind.Store(false)
}

func (c *Conn) rollOf(fault *toxics.Active) roll {
	if i := slices.IndexFunc(c.rolls, func(r roll) bool { return r.fault == fault.FaultState }); i >= 0 {
		return c.rolls[i]
	}
	return roll{}
}

func (c *Conn) setRolls(rolls []roll) {
	for _, old := range c.rolls {
		if old.idle != nil && !slices.Contains(rolls, old) {
			old.idle.stop()
		}
	}
	c.rolls = rolls
}
