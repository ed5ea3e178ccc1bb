package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The service starts a child, and a daemon that leaves its process group. All ignore SIGTERM.
const family = `
services:
  family:
    run: [sh, -c, 'trap "" TERM; sleep 600 & a=$!; setsid sleep 600 & echo $$$$ $a $! > pids; echo up; wait']
    ready: {log: up}
steps:
  - run: [sh, -c, 'echo $$$$ >> pids; mv pids all-pids; exec sleep ${env.HOLD}']
    expect: {exit: 1}
`

func alive(pid string) bool {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func TestNoChildOutlivesARun(t *testing.T) {
	for name, c := range map[string]struct {
		signal syscall.Signal
		hold   string
		exit   int
	}{"failure": {0, "0", 1}, "Ctrl-C": {syscall.SIGINT, "600", 2}, "SIGKILL": {syscall.SIGKILL, "600", -1}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, tmp := t.TempDir(), t.TempDir()
			require.NoError(t, os.WriteFile(filepath.Join(dir, "family.yaml"), []byte(family), 0o600))
			cmd := exec.CommandContext(t.Context(), "faultproxy", "run", "family.yaml")
			cmd.Dir, cmd.Env = dir, append(os.Environ(), "HOLD="+c.hold, "TMPDIR="+tmp)
			require.NoError(t, cmd.Start())
			var pids []string
			require.Eventually(t, func() bool {
				text, _ := os.ReadFile(filepath.Join(dir, "all-pids"))
				pids = strings.Fields(string(text))
				return len(pids) == 4
			}, 20*time.Second, 5*time.Millisecond)
			if c.signal != 0 {
				for _, pid := range pids {
					require.True(t, alive(pid))
				}
				require.NoError(t, cmd.Process.Signal(c.signal))
			}
			_ = cmd.Wait()
			assert.Equal(t, c.exit, cmd.ProcessState.ExitCode())
			assert.EventuallyWithT(t, func(t *assert.CollectT) {
				for _, pid := range pids {
					assert.False(t, alive(pid), "process %s", pid)
				}
				left, _ := os.ReadDir(tmp)
				assert.Empty(t, left)
			}, 10*time.Second, 5*time.Millisecond)
		})
	}
}
