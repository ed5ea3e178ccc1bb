//go:build !unix

package service

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

func ownGroup() *syscall.SysProcAttr { return nil }

func signalGroup(pid int, action Action) error {
	if action != Kill {
		return fmt.Errorf("%s needs signals, which this system lacks; use kill", action)
	}
	return exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(pid)).Run()
}

func signalOne(int, Action) {}

func inGroup(_, _ int) bool { return true }

func exitOf(state *os.ProcessState) Exit { return Exit{Code: state.ExitCode()} }

// watchdog does nothing here: processes are ended only by a run that ends in good order.
type watchdog struct{}

func startWatchdog(_, _ string) (*watchdog, error) { return &watchdog{}, nil }

func (*watchdog) watch(int)           {}
func (*watchdog) forget(int)          {}
func (*watchdog) watchProject(string) {}
func (*watchdog) close()              {}

var passedOn = []os.Signal{os.Interrupt}

// cameFromTerminal holds since a console sends Ctrl-C to all of its processes.
func cameFromTerminal(os.Signal) bool { return true }
