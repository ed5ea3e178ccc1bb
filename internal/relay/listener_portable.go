//go:build !linux || portable

package relay

import "net"

func bindPort(addr Address) (*net.TCPListener, error) { return ListenTCP(string(addr)) }

// stopListening lets go of the port; listenAgain fails if it was taken meanwhile.
func (l *Listener) stopListening() { _ = l.tcp.Close() }

func (l *Listener) listenAgain() error {
	tcp, err := ListenTCP(l.addr)
	if err == nil {
		l.tcp = tcp
	}
	return err
}

// setBacklog cannot change it, and returns the most connections that may wait.
func (l *Listener) setBacklog(int) int { return fullBacklog }
