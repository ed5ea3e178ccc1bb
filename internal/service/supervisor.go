package service

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"
)

// Supervisor owns the processes, builds and temporary folders of one run.
// Its zero value is ready to use, and takes up nothing until it is used.
type Supervisor struct {
	mu       sync.Mutex
	dir      string
	token    string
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
		s.token, s.builds = "FAULTPROXY_RUN="+rand.Text(), map[string]*build{}
		s.dir, err = os.MkdirTemp("", "faultproxy-")
	}
	if s.watchdog == nil && err == nil {
		s.watchdog, err = startWatchdog(s.token, s.dir)
	}
	return err
}

// TempDir makes a folder that goes when the run ends.
func (s *Supervisor) TempDir(prefix string) (string, error) {
	if err := s.open(); err != nil {
		return "", err
	}
	return os.MkdirTemp(s.dir, prefix+"-")
}

// Build runs a build once for each key, and returns the folder that it was given.
func (s *Supervisor) Build(ctx context.Context, key string, command func(dir string) (Command, error)) (string, error) {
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
		b.dir, b.err = s.build(ctx, command)
		b.done = ctx.Err() == nil // another caller may have more patience
	}
	return b.dir, b.err
}

func (s *Supervisor) build(ctx context.Context, command func(dir string) (Command, error)) (string, error) {
	dir, err := s.TempDir("build")
	if err != nil {
		return "", err
	}
	c, err := command(dir)
	if err != nil {
		return "", err
	}
	_, err = s.Output(ctx, c)
	return dir, err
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
	if text = strings.TrimSpace(text); text == "" {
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
		_ = os.RemoveAll(s.dir)
		s.dir = ""
	}
}
