package link

import (
	"context"
	"net"
	"time"
)

// listener accepts connections on one port, and can refuse them for a while.
type listener struct {
	tcp    *net.TCPListener
	addr   string
	paused bool
	plugs  []net.Conn    // our own connections, which keep the backlog full; nil unless choked
	stop   chan struct{} // nil unless the accept loop runs
	done   chan struct{}
}

func listenTCP(addr string) (*net.TCPListener, error) {
	config := net.ListenConfig{KeepAlive: -1} // probes of our own would be traffic that the peers did not ask for
	config.SetMultipathTCP(false)
	l, err := config.Listen(context.Background(), "tcp", addr)
	if err != nil {
		return nil, err
	}
	return l.(*net.TCPListener), nil
}

func newListener(addr Address) (*listener, error) {
	tcp, err := bindPort(addr)
	if err != nil {
		return nil, err
	}
	return &listener{tcp: tcp, addr: tcp.Addr().String()}, nil
}

// serve hands each new connection to accept, until pause or close.
func (l *listener) serve(accept func(*net.TCPConn)) error {
	if l.stop != nil {
		return nil
	}
	if err := l.resume(); err != nil {
		return err
	}
	if l.plugs != nil {
		l.drain(l.unplug(), accept)
		l.setBacklog(fullBacklog)
	}
	_ = l.tcp.SetDeadline(time.Time{})
	l.stop, l.done = make(chan struct{}), make(chan struct{})
	go acceptLoop(l.tcp, accept, l.stop, l.done)
	return nil
}

func (l *listener) resume() error {
	if l.paused {
		if err := l.listenAgain(); err != nil {
			return err
		}
		l.paused = false
	}
	return nil
}

const fullBacklog = 1 << 16 // the kernel lowers it to its own limit

// choke fills the backlog, after which the kernel leaves each new SYN unanswered. That needs no privilege.
func (l *listener) choke() error {
	if l.suspend(); l.plugs != nil {
		return nil
	}
	if err := l.resume(); err != nil {
		return err
	}
	l.plugs = []net.Conn{}
	for range l.setBacklog(0) {
		plug, err := net.DialTimeout("tcp", Dialable(l.addr), 250*time.Millisecond)
		if err != nil {
			break
		}
		l.plugs = append(l.plugs, plug)
	}
	return nil
}

// unplug closes the plugs, and returns their addresses.
func (l *listener) unplug() map[string]bool {
	own := map[string]bool{}
	for _, plug := range l.plugs {
		own[plug.LocalAddr().String()] = true
		_ = plug.Close()
	}
	l.plugs = nil
	return own
}

// drain takes the plugs' other ends out of the backlog now, so that the next choke finds it empty.
func (l *listener) drain(own map[string]bool, accept func(*net.TCPConn)) {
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

func acceptLoop(tcp *net.TCPListener, accept func(*net.TCPConn), stop <-chan struct{}, done chan<- struct{}) {
	defer close(done)
	for {
		client, err := tcp.AcceptTCP()
		if err == nil {
			accept(client)
			continue
		}
		// Running out of descriptors passes, so no error ends the loop.
		select {
		case <-stop:
			return
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// suspend ends the accept loop. No call to accept follows it.
func (l *listener) suspend() {
	if l.stop != nil {
		close(l.stop)
		_ = l.tcp.SetDeadline(past)
		<-l.done
		l.stop = nil
	}
}

// pause has the kernel refuse connections.
func (l *listener) pause() {
	l.suspend()
	if l.unplug(); !l.paused {
		l.stopListening()
		l.paused = true
	}
}

func (l *listener) close() {
	l.pause()
	_ = l.tcp.Close()
}
