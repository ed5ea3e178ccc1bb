package relay

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"time"

	"github.com/faultproxy/faultproxy/internal/journal"
)

// Front is the client as a protocol sees it: past the connection faults, and
// past TLS where the link ends that.
type Front struct {
	conn   *Conn
	inbox  *inbox
	tls    *tls.Conn
	unread []byte // taken to learn how the connection starts, and given again
	ahead  *readAhead
}

// Read returns io.EOF for the client's FIN. After any other error the connection has ended.
func (f *Front) Read(p []byte) (n int, err error) {
	switch {
	case len(f.unread) > 0:
		n = copy(p, f.unread)
		f.unread = f.unread[n:]
		return n, nil
	case f.tls == nil:
		return f.inbox.Read(p)
	case !f.ahead.isSpent():
		return f.ahead.Read(p)
	}
	return f.decrypt(p)
}

func (f *Front) decrypt(p []byte) (int, error) {
	n, err := f.tls.Read(p)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, ErrStopped) {
		f.conn.Note("the client's TLS: " + err.Error())
		f.conn.BlameEnd(journal.ClientLeft)
		f.conn.down.end(Cut)
	}
	return n, err
}

// Unread gives bytes back, which were taken to learn how the connection starts. They replace any that were given back before.
func (f *Front) Unread(data []byte) { f.unread = data }

// Send writes to the client.
func (f *Front) Send(data []byte) error {
	if f.tls == nil {
		return f.conn.down.write(data)
	}
	_, err := f.tls.Write(data)
	return err
}

// End closes the way to the client behind what was written.
func (f *Front) End(how Ending) {
	if f.tls != nil && how != RST && how != RSTOnceSent {
		_ = f.tls.CloseWrite()
	}
	f.conn.down.end(how)
}

// EndAs passes on the FIN or RST that ended the reading of the upstream.
func (f *Front) EndAs(upstream *Socket, err error) {
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		f.conn.Note("the upstream's TLS: " + alert.Err.Error()) // in TLS 1.3, a refused client certificate shows only now
	}
	f.End(f.conn.endingOf(upstream, err))
}

// WatchClient discards all that the client sends, to learn when it leaves.
func (c *Conn) WatchClient() <-chan struct{} {
	left := make(chan struct{})
	c.Spawn(func() {
		defer close(left)
		_, _ = io.Copy(io.Discard, c.Client)
	})
	return left
}

func (f *Front) beneathTLS() net.Conn { return behindFaults{f.conn.client.Stream, f} }

// behindFaults is the client's socket behind the connection faults. Only the connection closes or times it.
type behindFaults struct {
	net.Conn
	front *Front
}

func (f behindFaults) Read(p []byte) (int, error)  { return f.front.inbox.Read(p) }
func (f behindFaults) Write(p []byte) (int, error) { return len(p), f.front.conn.down.write(p) }

func (behindFaults) Close() error                     { return nil }
func (behindFaults) SetWriteDeadline(time.Time) error { return nil }
