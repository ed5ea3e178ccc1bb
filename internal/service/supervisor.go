package service

import (
	"context"
	"crypto/rand"
	"fmt"
	"io/fs"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/faultproxy/faultproxy/internal/files"
)

// Supervisor owns the processes, builds and temporary folders of one run.
// Its zero value is ready to use, and takes up nothing until it is used.
type Supervisor struct {
	mu  sync.Mutex
	dir string
	// A process's mark is this number, which is the run's, followed by six digits.
	run      uint64
	started  atomic.Uint64
	watchdog *watchdog
	builds   map[string]*build

	stopGrace time.Duration // zero for the default
}

type build struct {
	sync.Mutex
	dir  string
	done bool
	err  error
}

func (s *Supervisor) open() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dir == "" {
		s.run, s.builds = 1e11+mathrand.Uint64N(9e11), map[string]*build{}
		s.dir, err = os.MkdirTemp("", "faultproxy-")
		if err == nil && isRoot() {
			err = os.Chmod(s.dir, 0o711)
		}
	}
	if s.watchdog == nil && err == nil {
		s.watchdog, err = startWatchdog(fmt.Sprint(s.run), s.dir)
	}
	return err
}

func (s *Supervisor) nextMark() uint64 { return s.run*1e6 + s.started.Add(1)%1e6 }

func isRoot() bool { return os.Geteuid() == 0 }

// Access is what a service that drops root may do in a temporary folder.
type Access fs.FileMode

// The accesses.
const (
	Private  = Access(0o700)
	Readable = Access(0o755)
	Writable = Access(0o777 | fs.ModeSticky)
)

// TempDir makes a folder that goes when the run ends. Only those who are told its name can find it.
func (s *Supervisor) TempDir(prefix string, access Access) (string, error) {
	if err := s.open(); err != nil {
		return "", err
	}
	dir := filepath.Join(s.dir, prefix+"-"+strings.ToLower(rand.Text()[:12]))
	if err := os.Mkdir(dir, 0o700); err != nil || !isRoot() {
		return dir, err
	}
	return dir, os.Chmod(dir, fs.FileMode(access))
}

// Build runs a build once for each key, and returns the folder that it was given.
func (s *Supervisor) Build(ctx context.Context, key string, command func(dir string) (Command, error)) (string, error) {
	return s.Fill(ctx, key, func(dir string) error {
		c, err := command(dir)
		if err == nil {
			_, err = s.Output(ctx, c)
		}
		return err
	})
}

// Fill has a folder filled once for each key, and returns it.
func (s *Supervisor) Fill(ctx context.Context, key string, fill func(dir string) error) (string, error) {
	if err := s.open(); err != nil {
		return "", err
	}
	s.mu.Lock()
	if s.builds[key] == nil {
		s.builds[key] = new(build)
	}
	b := s.builds[key]
	s.mu.Unlock()
	b.Lock()
	defer b.Unlock()
	if !b.done {
		if b.dir, b.err = s.TempDir("build", Readable); b.err == nil {
			b.err = fill(b.dir)
		}
		b.done = ctx.Err() == nil // another caller may have more patience
	}
	return b.dir, b.err
}

// Output runs a command that has to succeed, and returns its standard output.
func (s *Supervisor) Output(ctx context.Context, c Command) (string, error) {
	result, err := s.Run(ctx, c)
	if err == nil && result.Exit.Code != 0 {
		err = fmt.Errorf("%s: %s%s", c, result.Exit, LastLines(result.Stdout.String()+result.Stderr.String()))
	}
	return result.Stdout.String(), err
}

// LastLines formats the end of a program's output to follow an error message.
func LastLines(text string) string {
	const most, longest = 20, 8 << 10
	text = strings.TrimSpace(text)
	if text == "" {
		return "; it printed nothing"
	}
	if len(text) > longest {
		// Whole lines only, since a secret that is cut in two is no longer recognised.
		_, text, _ = strings.Cut(text[len(text)-longest:], "\n")
	}
	lines := strings.Split(text, "\n")
	return "; its last lines:\n  " + strings.Join(lines[max(len(lines)-most, 0):], "\n  ")
}

// Close kills whatever still runs, and removes the temporary folders.
func (s *Supervisor) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watchdog != nil {
		s.watchdog.close()
		s.watchdog = nil
	}
	if s.dir != "" {
		files.RemoveTree(s.dir)
		s.dir = ""
	}
}

// Leave is Close for a process that is about to exit, and need not wait for the killing.
func (s *Supervisor) Leave() {
	s.mu.Lock()
	s.watchdog = nil // it starts as soon as our end of its pipe is closed
	s.mu.Unlock()
	s.Close()
}
