//go:build !linux || portable

package link

import "net"

func bindPort(addr Address) (*net.TCPListener, error) { return listenTCP(string(addr)) }

// stopListening lets go of the port; listenAgain fails if it was taken meanwhile.
func (l *listener) stopListening() { _ = l.tcp.Close() }

func (l *listener) listenAgain() error {
	tcp, err := listenTCP(l.addr)
	if err == nil {
		l.tcp = tcp
	}
	return err
}

// setBacklog cannot change it, and returns the most connections that may wait.
func (l *listener) setBacklog(int) int { return fullBacklog }
