//go:build unix

package service

import (
	"context"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// started runs a script, which is ready once it prints "up".
func started(t *testing.T, script string) *Service {
	t.Helper()
	return startedBy(t, newSupervisor(t), Spec{Name: "app", Command: shell(script), Ready: Ready{Log: "up", Timeout: 5 * time.Second}})
}

func startedBy(t *testing.T, supervisor *Supervisor, spec Spec) *Service {
	t.Helper()
	s, err := supervisor.NewService(spec)
	require.NoError(t, err)
	t.Cleanup(s.Close)
	require.NoError(t, s.Start(t.Context()))
	return s
}

func do(t *testing.T, s *Service, action Action) Receipt {
	t.Helper()
	receipt, err := s.Do(t.Context(), action)
	require.NoError(t, err)
	require.False(t, receipt.Confirmed.Before(receipt.Sent))
	return receipt
}

func leader(s *Service) int { return s.instance.(*process).pid }

const withChild = "sleep 600 & echo up; wait"

func TestKillEndsTheWholeGroupAndStartBringsANewOne(t *testing.T) {
	s := started(t, withChild)
	group := leader(s)

	killed := do(t, s, Kill)
	assert.Equal(t, "SIGKILL", killed.Signal)
	assert.Len(t, killed.Pids, 2)
	assert.Contains(t, killed.Pids, group)
	assert.Empty(t, (&process{pid: group}).members(nil))
	assert.Equal(t, Kill, s.Outage())
	require.NoError(t, s.Died())

	back := do(t, s, Start)
	assert.Len(t, back.Pids, 2)
	assert.NotContains(t, back.Pids, group)
	assert.Empty(t, s.Outage())
	assert.Equal(t, "up\nup\n", s.Log().Since(0).String())
}

// wrapped runs a script beneath a shell that dies of SIGTERM at once.
func wrapped(script string) string { return "sh -c '" + script + "'; true" }

func TestStopLetsAServiceFinish(t *testing.T) {
	const graceful = `trap "sleep 0.1; echo flushed; exit" TERM; echo up; while :; do sleep 0.01; done`
	for _, script := range []string{graceful, wrapped(graceful)} {
		s := started(t, script)
		receipt := do(t, s, Stop)
		assert.Equal(t, "SIGTERM", receipt.Signal, script)
		assert.Contains(t, s.Log().Since(0).String(), "flushed", script)
		assert.Empty(t, (&process{pid: leader(s)}).members(nil), script)
	}
}

func TestStopKillsAServiceThatIgnoresItAndSaysSo(t *testing.T) {
	const stubborn = `trap "" TERM; echo up; sleep 600`
	for _, script := range []string{stubborn, wrapped(stubborn)} {
		supervisor := newSupervisor(t)
		supervisor.stopGrace = 100 * time.Millisecond
		s := startedBy(t, supervisor, Spec{Name: "app", Command: shell(script), Ready: Ready{Log: "up"}})
		receipt := do(t, s, Stop)
		assert.Equal(t, "SIGTERM, SIGKILL", receipt.Signal, script)
		assert.Equal(t, "it was still running 100ms after SIGTERM", receipt.Note, script)
		assert.Empty(t, (&process{pid: leader(s)}).members(nil), script)
	}
}

func TestPauseFreezesChildrenUntilResume(t *testing.T) {
	s := started(t, wrapped("echo up; while :; do echo tick; sleep 0.002; done"))
	assert.Equal(t, "SIGSTOP", do(t, s, Pause).Signal)
	mark := s.Log().Mark()
	assert.Never(t, func() bool { return s.Log().Mark() > mark }, 50*time.Millisecond, 10*time.Millisecond)

	assert.Equal(t, "SIGCONT", do(t, s, Resume).Signal)
	assert.Eventually(t, func() bool { return s.Log().Mark() > mark }, 5*time.Second, time.Millisecond)

	do(t, s, Pause)
	do(t, s, Kill)
	assert.Empty(t, (&process{pid: leader(s)}).members(nil))
}

// A shell that has called vfork sleeps until its child goes on, and so never shows as stopped.
func TestPauseCatchesAServiceThatIsStartingAProgram(t *testing.T) {
	s := started(t, "echo up; while :; do sleep 0; done")
	for range 40 {
		do(t, s, Pause)
		do(t, s, Resume)
	}
	assert.Empty(t, s.Outage())
}

func TestResumeDoesNotNeedTheReadyLineAgain(t *testing.T) {
	s := started(t, withChild)
	_, err := s.log.stderr.input.WriteString(strings.Repeat("y", maxLog))
	require.NoError(t, err)
	require.NotContains(t, s.Log().Since(0).String(), "up")
	do(t, s, Pause)
	do(t, s, Resume)
}

func TestAnActionThatDoesNotFitSendsNothing(t *testing.T) {
	s := started(t, withChild)
	refused := func(action Action, state string) {
		receipt, err := s.Do(t.Context(), action)
		require.EqualError(t, err, "cannot "+string(action)+" app, which is "+state)
		assert.Empty(t, receipt.Signal)
		assert.Zero(t, receipt.Confirmed)
	}
	refused(Start, "running")
	refused(Resume, "running")
	do(t, s, Pause)
	refused(Start, "paused")
	refused(Stop, "paused")
	do(t, s, Kill)
	refused(Kill, "down")
	refused(Resume, "down")
}

func TestADeathThatNobodyCausedIsNotTakenForAKill(t *testing.T) {
	s := started(t, withChild)
	require.NoError(t, syscall.Kill(leader(s), syscall.SIGKILL))
	<-s.instance.done()
	require.EqualError(t, s.Died(), "service app died (killed by SIGKILL); its last lines:\n  up")
	_, err := s.Do(t.Context(), Kill)
	assert.ErrorIs(t, err, ErrDied)
}

func TestAServiceThatDoesNotComeBackSaysWhy(t *testing.T) {
	lock := t.TempDir() + "/lock"
	s := started(t, "mkdir '"+lock+"' 2>/dev/null || { echo stale lock; exit 3; }; "+withChild)
	do(t, s, Kill)
	receipt, err := s.Do(t.Context(), Start)
	require.ErrorIs(t, err, ErrNotBack)
	require.ErrorContains(t, err, "(exit 3); its last lines:\n  stale lock")
	assert.Zero(t, receipt.Confirmed)
	assert.NoError(t, s.Died())
}

func TestAKillIsNotConfirmedWhileThePortAnswers(t *testing.T) {
	s := started(t, withChild)
	survivor, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer survivor.Close()
	s.spec.Addr = survivor.Addr().String()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		if conn, err := survivor.Accept(); err == nil {
			_ = conn.Close()
		}
	}()
	receipt, err := s.Do(ctx, Kill)
	require.ErrorContains(t, err, "not really down")
	assert.Zero(t, receipt.Confirmed)
	assert.Len(t, receipt.Pids, 2)
}
