//go:build !linux || portable

package service

import (
	"fmt"
	"os/exec"
	"strings"
)

// members lists the live processes of a group. Where there is no ps, it finds none.
func members(group int) (found []member) {
	out, _ := exec.Command("ps", "-A", "-o", "pid=", "-o", "pgid=", "-o", "state=").Output()
	for line := range strings.Lines(string(out)) {
		var pid, in int
		var state string
		if _, err := fmt.Sscan(line, &pid, &in, &state); err == nil && in == group && state[0] != 'Z' {
			found = append(found, member{pid, state[0] == 'T', strings.Contains("TDU", state[:1])})
		}
	}
	return found
}

// exiting cannot be told from ps in time to matter.
func exiting(int) bool { return false }
