package service

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// member is a live process that a program has started, or the program itself.
type member struct {
	pid, parent int
	stopped     bool
	// frozen also counts a sleep that no signal interrupts, such as a shell's after
	// vfork. A process that wakes from one stops before it runs any of its own code.
	frozen bool
}

// family returns those of all that belong, and their descendants.
func family(all []member, belongs func(member) bool) (found []member) {
	children := map[int][]member{}
	for _, m := range all {
		if belongs(m) {
			found = append(found, m)
		} else {
			children[m.parent] = append(children[m.parent], m)
		}
	}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
	}
	return found
}

func (p *process) pids(context.Context) []int {
	pids := []int{}
	for _, m := range p.members(nil) {
		pids = append(pids, m.pid)
	}
	slices.Sort(pids)
	return pids
}

// signal returns once every process shows the action's effect.
func (p *process) signal(ctx context.Context, action Action) error {
	if action == Stop {
		p.graceEnds.Store(new(time.Now().Add(p.grace)))
		defer time.AfterFunc(p.grace, p.kill).Stop()
	}
	// They are listed first, since a child is harder to find once its parent has ended.
	signalled := map[int]bool{}
	members := p.members(nil)
	if len(members) == 0 && (action == Pause || action == Resume) {
		return fmt.Errorf("its processes cannot be listed, so %s could not be confirmed", action.Signal())
	}
	if err := signalAll(p.pid, members, action, signalled); err != nil {
		return err
	}
	return poll(ctx, func() error {
		if (action == Kill || action == Stop) && p.running() {
			return fmt.Errorf("process %d is still running", p.pid)
		}
		for _, m := range p.members(signalled) {
			if action != Stop && !signalled[m.pid] { // under stop, a newcomer may be part of the shutdown
				signalled[m.pid] = true
				signalOne(m.pid, action)
			}
			if action == Kill || action == Stop || action == Pause && !m.frozen || action == Resume && m.stopped {
				return fmt.Errorf("%s had no effect on process %d", action.Signal(), m.pid)
			}
		}
		return nil
	})
}

// signalAll sends a signal once to a group and to each member outside it, and notes the members in signalled.
// The group goes first, or it might end by itself on losing a child.
func signalAll(group int, members []member, action Action, signalled map[int]bool) error {
	var outside []int
	for _, m := range members {
		signalled[m.pid] = true
		if !inGroup(m.pid, group) {
			outside = append(outside, m.pid)
		}
	}
	err := signalGroup(group, action)
	for _, pid := range outside {
		signalOne(pid, action)
	}
	return err
}

// killAll ends every process, also one that is forked meanwhile.
func (p *process) killAll() {
	signalled := map[int]bool{}
	for before := -1; before < len(signalled); {
		before = len(signalled)
		_ = signalAll(p.pid, p.members(signalled), Kill, signalled)
	}
}
