package service

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

// Action is something done to a service.
type Action string

// The actions.
const (
	Kill Action = "kill"
	Stop Action = "stop"
)

// Signal names the signal that carries the action out.
func (a Action) Signal() string { return map[Action]string{Kill: "SIGKILL", Stop: "SIGTERM"}[a] }

// Spec is a service with every value put in.
type Spec struct {
	Name    string
	Command Command
	Addr    string // empty if it has no port
	Ready   Ready
}

// Service is a program that stays up while cases run.
type Service struct {
	spec       Spec
	supervisor *Supervisor
	log        *Log
	process    *process
}

// NewService prepares a service without starting it.
func (s *Supervisor) NewService(spec Spec) (*Service, error) {
	log, err := newLog()
	return &Service{spec: spec, supervisor: s, log: log}, err
}

// Name is the service's name in its topology.
func (s *Service) Name() string { return s.spec.Name }

// Log is what the service has printed.
func (s *Service) Log() *Log { return s.log }

// Start runs the service and waits until it is ready. An exit is reported at once.
func (s *Service) Start(ctx context.Context) error {
	if s.spec.Addr != "" && answers(s.spec.Addr) {
		return fmt.Errorf("service %s cannot start: something else already listens on %s", s.Name(), s.spec.Addr)
	}
	mark := s.log.Mark()
	p, err := s.supervisor.start(s.spec.Command, s.log.input, s.log.input)
	if err != nil {
		return fmt.Errorf("service %s cannot start: %w", s.Name(), err)
	}
	s.process = p
	timeout := cmp.Or(s.spec.Ready.Timeout, defaultReadyTimeout)
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	ready := make(chan error, 1)
	go func() { ready <- s.await(waiting, mark) }()
	select {
	case err = <-ready:
	case <-p.exited:
		cancel()
		err = <-ready
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case !p.running():
		return fmt.Errorf("service %s ended before it was ready (%s)%s", s.Name(), p.exit, LastLines(s.log.Since(mark).String()))
	case err != nil:
		return fmt.Errorf("service %s was not ready within %s (%w)%s", s.Name(), timeout, err, LastLines(s.log.Since(mark).String()))
	}
	return nil
}

// Died returns an error if the service has ended although nobody ended it.
func (s *Service) Died() error {
	if s.process == nil || s.process.running() {
		return nil
	}
	return fmt.Errorf("service %s died (%s)%s", s.Name(), s.process.exit, LastLines(s.log.Since(0).String()))
}

// Close asks the service to end, and kills it if it has not done so shortly.
func (s *Service) Close() {
	if p := s.process; p != nil && p.running() {
		if signalGroup(p.pid, Stop) == nil {
			select {
			case <-p.exited:
			case <-time.After(time.Second):
			}
		}
		p.kill()
	}
	s.log.close()
}
