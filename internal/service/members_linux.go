//go:build !portable

package service

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// stat returns the state and the process group in a /proc stat file.
func stat(file string) (state, group string) {
	data, _ := os.ReadFile(file) // a process may end while we look
	if fields := strings.Fields(string(data[strings.LastIndexByte(string(data), ')')+1:])); len(fields) > 2 {
		return fields[0], fields[2]
	}
	return "", ""
}

// members lists the live processes of a group. One is stopped only when all of its threads are.
func members(group int) (found []member) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		dir := "/proc/" + entry.Name()
		if state, in := stat(dir + "/stat"); in == strconv.Itoa(group) && state != "Z" {
			threads, _ := filepath.Glob(dir + "/task/*/stat")
			found = append(found, member{pid, !slices.ContainsFunc(threads, func(file string) bool {
				state, _ := stat(file)
				return state != "T" && state != ""
			})})
		}
	}
	return found
}
