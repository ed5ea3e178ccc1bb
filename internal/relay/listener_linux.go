//go:build !portable

package relay

import (
	"errors"
	"net"
	"syscall"
)

// bindPort always binds a port by its number: Linux takes back a port that it
// chose itself as soon as the socket stops listening.
func bindPort(addr Address) (tcp *net.TCPListener, err error) {
	for range 10 {
		tcp, err = ListenTCP(string(addr))
		if err != nil || addr.Fixed() {
			return tcp, err
		}
		chosen := tcp.Addr().String()
		(&Listener{tcp: tcp}).Close()
		tcp, err = ListenTCP(chosen)
		if err == nil {
			break
		}
	}
	return tcp, err
}

// stopListening leaves the socket bound, and bars others from its port.
// Unlike a close, it also holds while a forked child shares the descriptor.
func (l *Listener) stopListening() {
	_ = l.control(func(fd int) error {
		return errors.Join(syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 0), syscall.Shutdown(fd, syscall.SHUT_RD))
	})
}

func (l *Listener) listenAgain() error {
	return l.control(func(fd int) error {
		return errors.Join(syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1), syscall.Listen(fd, fullBacklog))
	})
}

// setBacklog returns the most connections that may then wait.
func (l *Listener) setBacklog(size int) int {
	_ = l.control(func(fd int) error { return syscall.Listen(fd, size) })
	return size + 1
}

func (l *Listener) control(use func(fd int) error) error {
	raw, err := l.tcp.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Control(func(fd uintptr) { err = use(int(fd)) })
	return errors.Join(closed, err)
}
