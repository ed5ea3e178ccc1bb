//go:build linux && (amd64 || arm64) && !portable

package seccomp

import (
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Process is the one that makes a call.
type Process struct {
	ID            int
	Name          string
	User, Group   int
	Groups        []uint32
	SharesNetwork bool // it is in our own network namespace
}

var ownNetwork = sync.OnceValue(func() string { return link("/proc/self/ns/net") })

// caller tells threads apart, and a thread from what it becomes by running another program, whose code lies elsewhere.
type caller struct {
	thread uint32
	place  uint64
}

// recentProcesses spares a thread that connects again and again the reading of /proc.
type recentProcesses struct {
	sync.Mutex
	since time.Time
	known map[caller]Process
}

// RecentProcess is Process as it was up to a tenth of a second ago.
func (c *Call) RecentProcess() Process {
	recent, key := &c.listener.recent, caller{c.thread, c.place}
	recent.Lock()
	defer recent.Unlock()
	if time.Since(recent.since) > 100*time.Millisecond {
		recent.since, recent.known = time.Now(), map[caller]Process{}
	}
	if _, known := recent.known[key]; !known {
		recent.known[key] = c.Process()
	}
	return recent.known[key]
}

// Process reads what Linux tells of it.
func (c *Call) Process() (p Process) {
	number := func(text string) int {
		n, _ := strconv.Atoi(text)
		return n
	}
	for line := range strings.Lines(readSmall(c.file("status"))) {
		switch name, value, _ := strings.Cut(strings.TrimSpace(line), ":\t"); name {
		case "Name":
			p.Name = value
		case "Tgid":
			p.ID = number(value)
		case "Uid":
			p.User = number(strings.Fields(value)[1])
		case "Gid":
			p.Group = number(strings.Fields(value)[1])
		case "Groups":
			for group := range strings.FieldsSeq(value) {
				p.Groups = append(p.Groups, uint32(number(group)))
			}
		}
	}
	p.SharesNetwork = link(c.file("ns/net")) == ownNetwork()
	if p.ID != int(c.thread) { // a thread has a name of its own
		p.Name = strings.TrimSpace(readSmall("/proc/" + strconv.Itoa(p.ID) + "/comm"))
	}
	return p
}

// readSmall takes three system calls, where os.ReadFile takes nine.
func readSmall(path string) string {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var text [2048]byte
	n, _ := unix.Read(fd, text[:])
	return string(text[:max(n, 0)])
}
