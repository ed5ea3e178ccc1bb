package service

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Exit is how a process ended.
type Exit struct {
	Code   int    // 128 plus the signal's number if one ended it, as in a shell
	Signal string // such as SIGKILL
}

func (e Exit) String() string {
	if e.Signal != "" {
		return "killed by " + e.Signal
	}
	return fmt.Sprintf("exit %d", e.Code)
}

// process is a running program and all that it starts.
type process struct {
	pid    int
	mark   uint64 // by which its descendants are known
	exited chan struct{}
	exit   Exit // set once exited is closed
	grace  time.Duration
	// graceEnds, if set, is until when the rest of the group may outlive its leader.
	graceEnds atomic.Pointer[time.Time]
}

// markVariable is how a process's mark stands in its environment.
func markVariable(mark uint64) string { return fmt.Sprint("FAULTPROXY_RUN=", mark) }

// start runs c in a process group of its own, which is killed when c exits. Those
// that left the group are too if c is a service; a command's may be meant to stay.
func (s *Supervisor) start(c Command, stdout, stderr *os.File, isService bool) (*process, error) {
	if err := s.open(); err != nil {
		return nil, err
	}
	path, err := findProgram(c)
	if err != nil {
		return nil, err
	}
	p, watchdog := &process{mark: s.nextMark(), exited: make(chan struct{}), grace: s.grace()}, s.watchdog
	cmd := &exec.Cmd{Path: path, Args: c.Args, Dir: c.Dir, Env: append(slices.Clip(c.Env), markVariable(p.mark)), Stdout: stdout, Stderr: stderr, SysProcAttr: ownGroup()}
	if err := c.start(cmd); err != nil {
		return nil, err
	}
	p.pid = cmd.Process.Pid
	brand(p.pid, p.mark)
	watchdog.watch(p.pid)
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // ProcessState has all that it would say
		for ends := p.graceEnds.Load(); ends != nil && time.Now().Before(*ends) && len(p.members(nil)) > 0; {
			time.Sleep(5 * time.Millisecond)
		}
		if isService {
			p.killAll()
		}
		_ = signalGroup(p.pid, Kill)
		watchdog.forget(p.pid)
		p.exit = exitOf(cmd.ProcessState)
	}()
	return p, nil
}

// findProgram searches the command's own PATH, which need not be ours.
func findProgram(c Command) (string, error) {
	name, dirs := c.Args[0], []string{""}
	if filepath.Base(name) == name {
		for _, pair := range c.Env {
			if list, ok := strings.CutPrefix(pair, "PATH="); ok {
				dirs = filepath.SplitList(list)
			}
		}
	}
	err := exec.ErrNotFound
	for _, dir := range dirs {
		path := filepath.Join(dir, name)
		if !filepath.IsAbs(path) {
			path, _ = filepath.Abs(filepath.Join(c.Dir, path))
		}
		path, err = exec.LookPath(path)
		if err == nil {
			return path, nil
		}
	}
	if strings.Contains(name, " ") && !errors.Is(err, os.ErrPermission) {
		return "", fmt.Errorf("there is no program %q; if that is a whole command, take off its quotes or use sh -c", name)
	}
	if filepath.Base(name) == name {
		return "", fmt.Errorf("there is no program %q on the PATH", name)
	}
	return "", err
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) kill() {
	if p.running() {
		p.killAll()
	}
	<-p.exited
}

// MaxOutput is the most that is kept of one stream of output.
const MaxOutput = 64 << 20

// Capture is a writer that keeps its first MaxOutput bytes, and the digest of all.
type Capture struct {
	Cut  bool
	Size int64
	kept bytes.Buffer
	hash hash.Hash // only once it is cut
}

func (c *Capture) Write(p []byte) (int, error) {
	room := min(len(p), MaxOutput-c.kept.Len())
	c.kept.Write(p[:room])
	c.Size += int64(len(p))
	if room < len(p) {
		if !c.Cut {
			c.Cut, c.hash = true, sha256.New()
			c.hash.Write(c.kept.Bytes())
		}
		c.hash.Write(p[room:])
	}
	return len(p), nil
}

// SHA256 is the digest of all that was written, in hexadecimal.
func (c *Capture) SHA256() string {
	if c.Cut {
		return fmt.Sprintf("%x", c.hash.Sum(nil))
	}
	return fmt.Sprintf("%x", sha256.Sum256(c.kept.Bytes()))
}

func (c *Capture) String() string { return c.kept.String() }

// Result is what a finished command left.
type Result struct {
	Stdout, Stderr Capture
	Exit           Exit
}

// Run waits for a command. If ctx ends first, it kills the command and returns
// ctx's error along with the output so far.
func (s *Supervisor) Run(ctx context.Context, c Command) (*Result, error) {
	result := new(Result)
	var copying sync.WaitGroup
	var readers, writers []*os.File
	defer func() {
		for i := range writers {
			_ = writers[i].Close()
			// A daemon that left the group may hold the pipe open for ever.
			_ = readers[i].SetReadDeadline(time.Now().Add(time.Second))
		}
		copying.Wait()
	}()
	for _, capture := range []*Capture{&result.Stdout, &result.Stderr} {
		r, w, err := os.Pipe()
		if err != nil {
			return result, err
		}
		readers, writers = append(readers, r), append(writers, w)
		copying.Go(func() {
			defer r.Close()
			_, _ = io.Copy(capture, r)
		})
	}
	p, err := s.start(c, writers[0], writers[1], false)
	if err != nil {
		return result, err
	}
	select {
	case <-p.exited:
	case <-ctx.Done():
		p.kill()
		err = ctx.Err()
	}
	result.Exit = p.exit
	return result, err
}
