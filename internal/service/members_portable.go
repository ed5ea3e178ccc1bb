//go:build !linux || portable

package service

import (
	"fmt"
	"os/exec"
	"strings"
)

// members lists the live processes of the program, given some that are known. Where there is no ps, it finds none.
func (p *process) members(known map[int]bool) []member {
	var all []member
	groups := map[int]int{}
	out, _ := exec.Command("ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid=", "-o", "state=").Output()
	for line := range strings.Lines(string(out)) {
		var pid, parent, group int
		var state string
		if _, err := fmt.Sscan(line, &pid, &parent, &group, &state); err == nil && state[0] != 'Z' {
			all, groups[pid] = append(all, member{pid, parent, state[0] == 'T', strings.Contains("TDU", state[:1])}), group
		}
	}
	return family(all, func(m member) bool { return groups[m.pid] == p.pid || known[m.pid] })
}

// exiting cannot be told from ps in time to matter.
func exiting(int) bool { return false }

func brand(int, uint64) {}

func othersListen(string, []int) bool { return false }
