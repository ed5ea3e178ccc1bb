package relay

import (
	"context"
	"net"
	"time"
)

// Listener accepts connections on one port, and can refuse them for a while.
type Listener struct {
	tcp          *net.TCPListener
	addr         string
	paused       bool
	backlogConns []net.Conn // our own connections, which keep the backlog full; nil unless it is being kept full
	stop         func()     // nil unless it is accepting
}

// ListenTCP listens with no keepalive.
func ListenTCP(addr string) (*net.TCPListener, error) {
	config := net.ListenConfig{KeepAlive: -1} // probes of our own would be traffic that the peers did not ask for
	config.SetMultipathTCP(false)
	l, err := config.Listen(context.Background(), "tcp", addr)
	if err != nil {
		return nil, err
	}
	return l.(*net.TCPListener), nil
}

// Listen takes a port. Connections wait there until Serve.
func Listen(addr Address) (*Listener, error) {
	tcp, err := bindPort(addr)
	if err != nil {
		return nil, err
	}
	return &Listener{tcp: tcp, addr: tcp.Addr().String()}, nil
}

// Addr is the host:port that it is bound to.
func (l *Listener) Addr() string { return l.addr }

// Serve hands each new connection to accept, which must not block, until Suspend, Close or an outage.
func (l *Listener) Serve(accept func(Stream)) error {
	if l.stop != nil {
		return nil
	}
	if err := l.resume(); err != nil {
		return err
	}
	if l.backlogConns != nil {
		l.drain(l.closeBacklogConns(), accept)
		l.setBacklog(fullBacklog)
	}
	_ = l.tcp.SetDeadline(time.Time{})
	stop, err := acceptAll(l.tcp, accept)
	if err == nil {
		l.stop = stop
	}
	return err
}

func (l *Listener) resume() error {
	if l.paused {
		if err := l.listenAgain(); err != nil {
			return err
		}
		l.paused = false
	}
	return nil
}

const fullBacklog = 1 << 16 // the kernel lowers it to its own limit

// Ignore leaves new connections unanswered until Serve.
func (l *Listener) Ignore() error { return l.fillBacklog() }

// fillBacklog fills the backlog, after which the kernel leaves each new SYN unanswered. That needs no privilege.
func (l *Listener) fillBacklog() error {
	l.Suspend()
	if l.backlogConns != nil {
		return nil
	}
	if err := l.resume(); err != nil {
		return err
	}
	l.backlogConns = []net.Conn{}
	for range l.setBacklog(0) {
		conn, err := net.DialTimeout("tcp", Dialable(l.addr), 250*time.Millisecond)
		if err != nil {
			break
		}
		l.backlogConns = append(l.backlogConns, conn)
	}
	return nil
}

// closeBacklogConns closes our own connections, and returns their addresses.
func (l *Listener) closeBacklogConns() map[string]bool {
	own := map[string]bool{}
	for _, conn := range l.backlogConns {
		own[conn.LocalAddr().String()] = true
		_ = conn.Close()
	}
	l.backlogConns = nil
	return own
}

// drain takes the other ends of our own connections out of the backlog now, so that the next fillBacklog finds it empty.
func (l *Listener) drain(own map[string]bool, accept func(Stream)) {
	for len(own) > 0 {
		_ = l.tcp.SetDeadline(time.Now().Add(time.Second))
		client, err := l.tcp.AcceptTCP()
		if err != nil {
			return
		}
		if from := client.RemoteAddr().String(); own[from] {
			delete(own, from)
			_ = client.Close()
		} else {
			accept(client)
		}
	}
}

// acceptAgainAfter follows an error. Running out of descriptors passes, so no error ends the accepting.
const acceptAgainAfter = 20 * time.Millisecond

// Suspend stops accepting. No call to accept follows it.
func (l *Listener) Suspend() {
	if l.stop != nil {
		l.stop()
		l.stop = nil
	}
}

// pause has the kernel refuse connections.
func (l *Listener) pause() {
	l.Suspend()
	l.closeBacklogConns()
	if !l.paused {
		l.stopListening()
		l.paused = true
	}
}

// Close gives the port up.
func (l *Listener) Close() {
	l.pause()
	_ = l.tcp.Close()
}
