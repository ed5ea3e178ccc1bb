//go:build unix

package service

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/conf"
)

func TestCommandsSplitAsAShellWould(t *testing.T) {
	decoder := conf.Decoder{Lookup: func(string) (*conf.Node, error) { return conf.String(`a b"; rm`), nil }}
	for line, want := range map[string][]string{
		`go  build -o out`:         {"go", "build", "-o", "out"},
		`echo "a \"b\" \n" '\n'`:   {"echo", `a "b" \n`, `\n`},
		`echo a\ b '' x'y'"z"`:     {"echo", "a b", "", "xyz"},
		`echo ${env.X:-c d} $${y}`: {"echo", `a b"; rm`, "${y}"},
		"echo '|' a\\\nb":          {"echo", "|", "ab"},
	} {
		var c Command
		require.NoError(t, decoder.Decode(conf.String(line), &c), line)
		assert.Equal(t, want, c.Args, line)
	}
	for line, want := range map[string]string{`a | b`: "no shell", `a >out`: "no shell", `a "b`: "never closed", ` `: "empty"} {
		assert.ErrorContains(t, decoder.Decode(conf.String(line), new(Command)), want, line)
	}
}

func shell(script string) Command {
	return Command{Args: []string{"sh", "-c", script}, Env: Snapshot().Clean(nil, nil)}
}

func newSupervisor(t *testing.T) *Supervisor {
	s := new(Supervisor)
	t.Cleanup(s.Close)
	return s
}

func TestRunDoesNotWaitForWhatACommandLeavesBehind(t *testing.T) {
	result, err := newSupervisor(t).Run(t.Context(), shell("sleep 600 & echo out; echo err >&2; kill -SEGV $$"))
	require.NoError(t, err)
	assert.Equal(t, "out\n", result.Stdout.String())
	assert.Equal(t, "err\n", result.Stderr.String())
	assert.Equal(t, Exit{139, "SIGSEGV"}, result.Exit)
}

func TestRunKillsACommandWhenTimeIsUp(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	result, err := newSupervisor(t).Run(ctx, shell("sleep 600"))
	require.ErrorIs(t, err, context.DeadlineExceeded)
	assert.Equal(t, "SIGKILL", result.Exit.Signal)
}

func TestLogHasEverythingWrittenBeforeItIsRead(t *testing.T) {
	log, err := newLog()
	require.NoError(t, err)
	defer log.close()
	for i := range 300 {
		mark := log.Mark()
		// Lengths around the read buffer's put the sync mark across two reads.
		line := strings.Repeat("x", 64<<10-150+i) + syncMark[:i%len(syncMark)]
		_, err := log.stderr.input.WriteString(line)
		require.NoError(t, err)
		require.Equal(t, line, log.Since(mark).String())
	}
	assert.False(t, log.Since(0).Cut)
	_, err = log.stderr.input.WriteString(strings.Repeat("y", maxLog))
	require.NoError(t, err)
	assert.True(t, log.Since(0).Cut)
}

func TestAServiceThatIsNeverReadySaysWhatWasAwaited(t *testing.T) {
	s, err := newSupervisor(t).NewService(Spec{Name: "slow", Command: shell("sleep 600"), Ready: Ready{Log: "listening", Timeout: 50 * time.Millisecond}})
	require.NoError(t, err)
	defer s.Close()
	assert.EqualError(t, s.Start(t.Context()), `service slow was not ready within 50ms (it never printed "listening"); it printed nothing`)
}

func TestReservedPortsAreDistinct(t *testing.T) {
	seen := map[int]bool{}
	for range 400 {
		port, claim, err := ReservePort()
		require.NoError(t, err)
		defer claim.Close()
		require.False(t, seen[port], fmt.Sprint(port))
		seen[port] = true
	}
}

func TestAReadyLineIsFoundAcrossPiecesAndOnlyAfterTheMark(t *testing.T) {
	log, err := newLog()
	require.NoError(t, err)
	defer log.close()
	log.add([]byte("ready, last time\n"))
	logged := log.watchFor("ready", log.Mark())
	for _, piece := range []string{"noise r", "e", "ad"} {
		log.add([]byte(piece))
		require.False(t, logged())
	}
	log.add([]byte("y\n"))
	log.add([]byte("more noise"))
	require.True(t, logged())
	require.True(t, logged(), "it stays found")
}
