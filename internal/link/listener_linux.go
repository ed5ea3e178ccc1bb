//go:build !portable

package link

import (
	"errors"
	"net"
	"syscall"
)

// bindPort always binds a port by its number: Linux takes back a port that it
// chose itself as soon as the socket stops listening.
func bindPort(addr Address) (tcp *net.TCPListener, err error) {
	for range 10 {
		if tcp, err = listenTCP(string(addr)); err != nil || addr.Fixed() {
			return tcp, err
		}
		chosen := tcp.Addr().String()
		(&listener{tcp: tcp}).close()
		if tcp, err = listenTCP(chosen); err == nil {
			break
		}
	}
	return tcp, err
}

// stopListening leaves the socket bound, and bars others from its port.
// Unlike a close, it also holds while a forked child shares the descriptor.
func (l *listener) stopListening() {
	_ = l.control(func(fd int) error {
		return errors.Join(syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 0), syscall.Shutdown(fd, syscall.SHUT_RD))
	})
}

func (l *listener) listenAgain() error {
	return l.control(func(fd int) error {
		return errors.Join(syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1), syscall.Listen(fd, fullBacklog))
	})
}

// setBacklog returns the most connections that may then wait.
func (l *listener) setBacklog(size int) int {
	_ = l.control(func(fd int) error { return syscall.Listen(fd, size) })
	return size + 1
}

func (l *listener) control(use func(fd int) error) error {
	raw, err := l.tcp.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Control(func(fd uintptr) { err = use(int(fd)) })
	return errors.Join(closed, err)
}
