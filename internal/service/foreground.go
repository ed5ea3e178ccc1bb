package service

import (
	"os"
	"os/exec"
	"os/signal"
	"slices"
)

// RunInForeground gives a command this process's terminal, streams and signals. What it leaves running ends with the supervisor.
func (s *Supervisor) RunInForeground(c Command) (Exit, error) {
	if err := s.open(); err != nil {
		return Exit{}, err
	}
	path, err := findProgram(c)
	if err != nil {
		return Exit{}, err
	}
	signals, mark := make(chan os.Signal, len(passedOn)), s.nextMark()
	signal.Notify(signals, slices.DeleteFunc(slices.Clone(passedOn), signal.Ignored)...)
	defer signal.Stop(signals)
	cmd := &exec.Cmd{Path: path, Args: c.Args, Dir: c.Dir, Env: append(slices.Clip(c.Env), markVariable(mark)), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	if err := c.start(cmd); err != nil {
		return Exit{}, err
	}
	brand(cmd.Process.Pid, mark)
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait() // ProcessState has all that it would say
	}()
	for {
		select {
		case <-exited:
			return exitOf(cmd.ProcessState), nil
		case received := <-signals:
			if !cameFromTerminal(received) {
				_ = cmd.Process.Signal(received) // it may have just ended
			}
		}
	}
}
