//go:build !portable

package service

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// status is part of a /proc stat file. It is zero for a process that is gone.
type status struct {
	state                         string
	parent, group, flags, started int
}

func stat(file string) (s status) {
	data, _ := os.ReadFile(file) // a process may end while we look
	if fields := strings.Fields(string(data[bytes.LastIndexByte(data, ')')+1:])); len(fields) > 19 {
		s.state = fields[0]
		s.parent, _ = strconv.Atoi(fields[1])
		s.group, _ = strconv.Atoi(fields[2])
		s.flags, _ = strconv.Atoi(fields[6])
		s.started, _ = strconv.Atoi(fields[19])
	}
	return s
}

func procFile(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// exiting reports whether a process has begun to end.
func exiting(pid int) bool {
	const pfExiting = 0x4
	s := stat(procFile(pid, "stat"))
	return s.state == "" || s.state == "Z" || s.flags&pfExiting != 0
}

// brand marks a process by a limit that Linux no longer uses. All its descendants inherit that, even
// a daemon that leaves its group and its parent, and writes its title over its environment.
func brand(pid int, mark uint64) {
	var limit unix.Rlimit
	if unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) == nil {
		limit.Cur = mark
		_ = unix.Prlimit(pid, unix.RLIMIT_LOCKS, &limit, nil)
	}
}

// hasMark also reads the environment, for a child that was forked before its parent was branded.
func hasMark(pid int, mark uint64) bool {
	limits, _ := os.ReadFile(procFile(pid, "limits"))
	_, locks, _ := strings.Cut(string(limits), "file locks")
	if strings.HasPrefix(strings.TrimSpace(locks), fmt.Sprint(mark, " ")) {
		return true
	}
	environment, _ := os.ReadFile(procFile(pid, "environ"))
	return bytes.Contains(environment, []byte(markVariable(mark)+"\x00"))
}

// members lists the live processes of the program, given some that are known. One is frozen only when all of its threads are.
func (p *process) members(known map[int]bool) []member {
	var all []member
	groups, ourStart := map[int]int{}, stat("/proc/self/stat").started
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if s := stat(procFile(pid, "stat")); s.state != "" && s.state != "Z" && s.started >= ourStart {
			all, groups[pid] = append(all, member{pid: pid, parent: s.parent, stopped: s.state == "T"}), s.group
		}
	}
	found := family(all, func(m member) bool { return groups[m.pid] == p.pid || known[m.pid] || hasMark(m.pid, p.mark) })
	for i, m := range found {
		threads, _ := filepath.Glob(procFile(m.pid, "task/*/stat"))
		found[i].frozen = !slices.ContainsFunc(threads, func(file string) bool {
			return !slices.Contains([]string{"T", "D", "Z", ""}, stat(file).state)
		})
	}
	return found
}

// othersListen reports whether it is certain that what listens on addr is none of these processes.
func othersListen(addr string, pids []int) bool {
	const listening = "0A"
	_, port, _ := net.SplitHostPort(addr)
	number, _ := strconv.Atoi(port)
	var sockets []string
	for _, file := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		table, _ := os.ReadFile(file)
		for line := range strings.Lines(string(table)) {
			if fields := strings.Fields(line); len(fields) > 9 && fields[3] == listening && strings.HasSuffix(fields[1], fmt.Sprintf(":%04X", number)) {
				sockets = append(sockets, "socket:["+fields[9]+"]")
			}
		}
	}
	for _, pid := range pids {
		descriptors, err := os.ReadDir(procFile(pid, "fd"))
		if os.IsPermission(err) {
			return false
		}
		for _, descriptor := range descriptors {
			if target, err := os.Readlink(procFile(pid, "fd/"+descriptor.Name())); os.IsPermission(err) || slices.Contains(sockets, target) {
				return false
			}
		}
	}
	return len(sockets) > 0
}
