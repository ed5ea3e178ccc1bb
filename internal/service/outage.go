package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

// Action is something done to a service.
type Action string

// The actions.
const (
	Kill   Action = "kill"
	Stop   Action = "stop"
	Pause  Action = "pause"
	Resume Action = "resume"
	Start  Action = "start"
)

// Signal names the signal that carries the action out.
func (a Action) Signal() string {
	return map[Action]string{Kill: "SIGKILL", Stop: "SIGTERM", Pause: "SIGSTOP", Resume: "SIGCONT"}[a]
}

// Undo is the action that ends the outage which a begins, or "" if it begins none.
func (a Action) Undo() Action { return map[Action]Action{Kill: Start, Stop: Start, Pause: Resume}[a] }

const (
	// defaultStopGrace is how long a stopped service has before it is killed.
	defaultStopGrace = 10 * time.Second
	// confirmWithin bounds the wait for a signal to show its effect.
	confirmWithin = 10 * time.Second
)

func (s *Supervisor) grace() time.Duration { return cmp.Or(s.stopGrace, defaultStopGrace) }

// ErrNotBack marks a service that did not come back when it was started or resumed.
var ErrNotBack = errors.New("it did not come back")

// Receipt is the evidence that an action was carried out.
type Receipt struct {
	Service   string    `json:"service"`
	Action    Action    `json:"action"`
	Signal    string    `json:"signal,omitempty"`
	Pids      []int     `json:"pids"`
	Sent      time.Time `json:"sent"`
	Confirmed time.Time `json:"confirmed,omitzero"` // when it was seen to be down, frozen, or ready again
	Note      string    `json:"note,omitempty"`
}

// Outage is the action that the service is suffering from, or "".
func (s *Service) Outage() Action { return s.outage }

// Do carries out an action and confirms its effect. The receipt is good even with an error.
func (s *Service) Do(ctx context.Context, action Action) (Receipt, error) {
	receipt := Receipt{Service: s.Name(), Action: action, Sent: time.Now(), Pids: []int{}}
	if err := s.Died(); err != nil {
		return receipt, fmt.Errorf("cannot %s %s: %w", action, s.Name(), ErrDied)
	}
	begins := action.Undo() != ""
	if fits := begins && (s.outage == "" || s.outage == Pause && action == Kill) || !begins && s.outage.Undo() == action; !fits {
		state := map[Action]string{"": "running", Kill: "down", Stop: "down", Pause: "paused"}[s.outage]
		return receipt, fmt.Errorf("cannot %s %s, which is %s", action, s.Name(), state)
	}
	var err error
	receipt.Signal = action.Signal()
	s.outage = ""
	if begins {
		s.outage = action
		err = s.interrupt(ctx, &receipt)
	} else if err = s.restore(ctx, &receipt); err != nil {
		s.outage = Kill // so that it is not also reported as having died
		err = fmt.Errorf("%w: %w", ErrNotBack, err)
	}
	if err == nil {
		receipt.Confirmed = time.Now()
	}
	return receipt, err
}

func (s *Service) interrupt(ctx context.Context, receipt *Receipt) error {
	receipt.Pids = s.instance.pids(ctx)
	stopGrace := s.supervisor.grace()
	ctx, cancel := context.WithTimeout(ctx, stopGrace+confirmWithin)
	defer cancel()
	signalled := time.Now()
	if err := s.instance.signal(ctx, receipt.Action); err != nil {
		return fmt.Errorf("cannot %s %s: %w", receipt.Action, s.Name(), err)
	}
	if receipt.Action == Pause && s.spec.Addr != "" && othersListen(s.spec.Addr, s.instance.pids(ctx)) {
		return fmt.Errorf("%s is not really frozen: a process that it did not start listens on %s", s.Name(), s.spec.Addr)
	} else if receipt.Action == Pause {
		return nil
	}
	// The exit does not tell: it may be that of a wrapper, which ended at once.
	if receipt.Action == Stop && time.Since(signalled) >= stopGrace {
		receipt.Signal, receipt.Note = "SIGTERM, SIGKILL", fmt.Sprintf("it was still running %s after SIGTERM", stopGrace)
	}
	return poll(ctx, func() error {
		if s.spec.Addr != "" && answers(s.spec.Addr) {
			return fmt.Errorf("%s is not really down: something still listens on %s", s.Name(), s.spec.Addr)
		}
		return nil
	})
}

func (s *Service) restore(ctx context.Context, receipt *Receipt) (err error) {
	defer func() { receipt.Pids = s.instance.pids(ctx) }()
	if receipt.Action == Start {
		return s.Start(ctx)
	}
	if err := s.instance.signal(ctx, Resume); err != nil {
		return err
	}
	return s.awaitReady(ctx, alreadyLogged)
}
