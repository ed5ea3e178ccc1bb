//go:build unix

package service

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func signalGroup(pid int, action Action) error {
	return syscall.Kill(-pid, unix.SignalNum(action.Signal()))
}

func signalOne(pid int, action Action) { _ = syscall.Kill(pid, unix.SignalNum(action.Signal())) }

func inGroup(pid, group int) bool {
	actual, _ := unix.Getpgid(pid)
	return actual == group
}

var passedOn = []os.Signal{unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGHUP, unix.SIGUSR1, unix.SIGUSR2}

// cameFromTerminal tells a signal that the terminal has also sent to the rest of our process group.
func cameFromTerminal(received os.Signal) bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	foreground, _ := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return (received == unix.SIGINT || received == unix.SIGQUIT) && inGroup(0, foreground)
}

func exitOf(state *os.ProcessState) Exit {
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return Exit{128 + int(status.Signal()), unix.SignalName(status.Signal())}
	}
	return Exit{Code: state.ExitCode()}
}

// watchdogScript keeps a list of process groups until its input ends, which
// happens however this process dies. It then kills them, and on Linux also
// whatever left its group but still has one of the run's marks.
// Last it removes what is left of the run's compose projects.
const watchdogScript = `
trap '' INT TERM HUP
groups=' ' projects=
while read -r op id; do
	case $op in
	project) projects="$projects $id" ;;
	+) groups="$groups$id " ;;
	-) groups="${groups%% $id *} ${groups#* $id }" ;;
	esac
done
for id in $groups; do kill -s KILL -- "-$id"; done
for file in $(grep -lE "(FAULTPROXY_RUN=|file locks +)$1" /proc/[0-9]*/environ /proc/[0-9]*/limits); do
	file=${file%/*}
	kill -s KILL "${file#/proc/}"
done
remove() { # fails if there was nothing to remove
	label=label=com.docker.compose.project=$1 found=false
	for id in $(docker ps -aq -f "$label"); do found=true; docker rm -fv "$id"; done
	for id in $(docker network ls -q -f "$label"); do found=true; docker network rm "$id"; done
	for id in $(docker volume ls -q -f "$label"); do found=true; docker volume rm "$id"; done
	$found
}
for project in $projects; do
	# The engine may still be creating what a killed compose asked for.
	for pass in 1 2 3; do remove "$project" && sleep 1 || break; done
	for image in $(docker images --format '{{.Repository}}' "$project?*"); do docker rmi "$image"; done
done
rm -rf "$2" || { chmod -R u+rwx "$2"; rm -rf "$2"; }
`

// watchdog is a shell that outlives this process just long enough to clean up after it.
type watchdog struct {
	cmd   *exec.Cmd
	input io.WriteCloser
}

func startWatchdog(token, dir string) (*watchdog, error) {
	cmd := exec.Command("/bin/sh", "-c", watchdogScript, "faultproxy-watchdog", token, dir)
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), "FAULTPROXY_RUN=", "PATH="+os.Getenv("PATH")+":/usr/bin:/bin"), ownGroup()
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("starting the shell that cleans up after a run: %w", err)
	}
	return &watchdog{cmd, input}, nil
}

func (w *watchdog) watch(group int)  { fmt.Fprintln(w.input, "+", group) }
func (w *watchdog) forget(group int) { fmt.Fprintln(w.input, "-", group) }

func (w *watchdog) watchProject(name string) { fmt.Fprintln(w.input, "project", name) }

func (w *watchdog) close() {
	_ = w.input.Close()
	_ = w.cmd.Wait()
}
