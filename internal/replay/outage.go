package replay

import (
	"context"
	"errors"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/service"
)

// faulted reports whether anything is broken on purpose right now.
func (s *script) faulted() bool {
	for _, running := range s.copy.Services {
		if running.Outage() != "" {
			return true
		}
	}
	return s.faults.active()
}

// linkFaults stands for a case's link faults among its holds, which are otherwise by service.
const linkFaults = ""

// hold keeps what a step has broken from being mended before its time is up.
func (s *script) hold(what string, declared *time.Duration) {
	if declared != nil {
		if s.holds == nil {
			s.holds = map[string]time.Time{}
		}
		if until := time.Now().Add(max(*declared, s.longerHold)); until.After(s.holds[what]) {
			s.holds[what] = until
		}
	}
}

func (s *script) awaitHold(ctx context.Context, what string) {
	if until, held := s.holds[what]; held {
		sleep(ctx, time.Until(until))
		delete(s.holds, what)
	}
}

// act does something to a service, and keeps the receipt whatever comes of it.
func (s *script) act(ctx context.Context, name string, action service.Action, note string) error {
	target, err := s.copy.Service(name)
	if err != nil {
		return err
	}
	if action.Undo() == "" {
		s.awaitHold(ctx, name)
	}
	receipt, err := target.Do(ctx, action)
	if note != "" {
		receipt.Note = note
	}
	s.receipts = append(s.receipts, receipt)
	return err
}

// failedService tells the faults of the service itself from those of the file.
func failedService(err error, at conf.Pos) (problems []report.Problem, other error) {
	if errors.Is(err, service.ErrNotBack) || errors.Is(err, service.ErrDied) {
		return []report.Problem{{Got: err.Error(), File: at.File, Line: at.Line}}, nil
	}
	return nil, err
}

// putBack starts and resumes what the steps left down, and reports whether all is up.
// A case that has failed does not sit out its holds.
func (s *script) putBack(ctx context.Context, result *report.Case) (up bool) {
	if result.Verdict != report.Pass {
		s.holds = nil
	}
	s.awaitHold(ctx, linkFaults)
	for _, broken := range s.copy.Services {
		if broken.Outage() == "" {
			continue
		}
		if s.lost || ctx.Err() != nil {
			return false
		}
		// Link faults go first, since they might keep a service from starting.
		s.closeErr = errors.Join(s.closeErr, s.faults.Close(ctx))
		if err := s.act(ctx, broken.Name(), broken.Outage().Undo(), "put back at the end of the case"); err != nil {
			result.Add(report.Problem{Got: err.Error()})
			return false
		}
	}
	return true
}
