package service

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"time"
)

// Spec is a service with every value put in.
type Spec struct {
	Name    string
	Command Command
	Addr    string // empty if it has no port
	Ready   Ready
	Roots   func() *x509.CertPool // what a ready check over TLS trusts; nil is the system's CAs
}

// instance is one life of a service, from its start to its end.
type instance interface {
	// ended reports whether it has, and how.
	ended() (Exit, bool)
	// done is closed when it has ended.
	done() <-chan struct{}
	pids(ctx context.Context) []int
	// signal carries out kill, stop, pause or resume, and waits for the effect.
	signal(ctx context.Context, action Action) error
	// healthy returns once it passes any check of its own.
	healthy(ctx context.Context) error
	// release ends it for good.
	release(paused bool)
}

// Service is a program that stays up while cases run.
type Service struct {
	spec       Spec
	supervisor *Supervisor
	log        *Log
	launch     func(context.Context) (instance, error)
	instance   instance
	outage     Action
}

// NewService prepares a process without starting it.
func (s *Supervisor) NewService(spec Spec) (*Service, error) {
	log, err := newLog()
	return &Service{spec: spec, supervisor: s, log: log, launch: func(context.Context) (instance, error) {
		if spec.Addr != "" && answers(spec.Addr) {
			return nil, fmt.Errorf("something else already listens on %s", spec.Addr)
		}
		return s.start(spec.Command, log.stdout.input, log.stderr.input, true)
	}}, err
}

// Name is the service's name in its topology.
func (s *Service) Name() string { return s.spec.Name }

// Log is what the service has printed.
func (s *Service) Log() *Log { return s.log }

// Pids lists the service's processes.
func (s *Service) Pids(ctx context.Context) []int { return s.instance.pids(ctx) }

// Start runs the service and waits until it is ready. An exit is reported at once.
func (s *Service) Start(ctx context.Context) error {
	mark := s.log.Mark()
	started, err := s.launch(ctx)
	if err != nil {
		return fmt.Errorf("service %s cannot start: %w", s.Name(), err)
	}
	s.instance = started
	return s.awaitReady(ctx, mark)
}

func (s *Service) awaitReady(ctx context.Context, logMark int64) error {
	timeout := cmp.Or(s.spec.Ready.Timeout, defaultReadyTimeout)
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	ready := make(chan error, 1)
	go func() { ready <- s.await(waiting, logMark) }()
	var err error
	select {
	case err = <-ready:
	case <-s.instance.done():
		cancel()
		err = <-ready
	}
	switch exit, ended := s.instance.ended(); {
	case ctx.Err() != nil:
		return ctx.Err()
	case ended:
		return fmt.Errorf("service %s ended before it was ready (%s)%s", s.Name(), exit, LastLines(s.log.Since(logMark).String()))
	case err != nil:
		return fmt.Errorf("service %s was not ready within %s (%w)%s", s.Name(), timeout, err, LastLines(s.log.Since(logMark).String()))
	}
	return nil
}

// ErrDied marks a service that ended although nobody ended it.
var ErrDied = errors.New("it has died")

// Died returns an error if the service has ended although nobody ended it.
func (s *Service) Died() error {
	if s.instance == nil || s.outage.Undo() == Start {
		return nil
	}
	if exit, ended := s.instance.ended(); ended {
		return fmt.Errorf("service %s died (%s)%s", s.Name(), exit, LastLines(s.log.Since(0).String()))
	}
	return nil
}

// Close ends the service.
func (s *Service) Close() {
	if s.instance != nil {
		s.instance.release(s.outage == Pause)
	}
	s.log.close()
}

func (p *process) done() <-chan struct{} { return p.exited }

func (*process) healthy(context.Context) error { return nil }

func (p *process) ended() (Exit, bool) {
	// A process's sockets close a moment before its exit is reported, so a client learns of it first.
	if p.running() && exiting(p.pid) {
		p.awaitExit()
	}
	if p.running() {
		return Exit{}, false
	}
	return p.exit, true
}

// release asks first, and kills a process that has not ended shortly.
func (p *process) release(paused bool) {
	if !paused && p.running() && signalGroup(p.pid, Stop) == nil {
		p.awaitExit()
	}
	p.kill()
}

// awaitExit gives a process that is on its way out a moment to end.
func (p *process) awaitExit() {
	select {
	case <-p.exited:
	case <-time.After(time.Second):
	}
}
