//go:build !portable

package service

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// status is part of a /proc stat file. It is zero for a process that is gone.
type status struct {
	state        string
	group, flags int
}

func stat(file string) (s status) {
	data, _ := os.ReadFile(file) // a process may end while we look
	if fields := strings.Fields(string(data[strings.LastIndexByte(string(data), ')')+1:])); len(fields) > 6 {
		s.state = fields[0]
		s.group, _ = strconv.Atoi(fields[2])
		s.flags, _ = strconv.Atoi(fields[6])
	}
	return s
}

// exiting reports whether a process has begun to end.
func exiting(pid int) bool {
	const pfExiting = 0x4
	s := stat("/proc/" + strconv.Itoa(pid) + "/stat")
	return s.state == "" || s.state == "Z" || s.flags&pfExiting != 0
}

// members lists the live processes of a group. One is frozen only when all of its threads are.
func members(group int) (found []member) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		dir := "/proc/" + entry.Name()
		if s := stat(dir + "/stat"); s.group == group && s.state != "Z" {
			threads, _ := filepath.Glob(dir + "/task/*/stat")
			found = append(found, member{pid, s.state == "T", !slices.ContainsFunc(threads, func(file string) bool {
				return !slices.Contains([]string{"T", "D", ""}, stat(file).state)
			})})
		}
	}
	return found
}
