package mysql

import (
	"errors"
	"io"

	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/proto/mysql/mysqlwire"
	"github.com/faultproxy/faultproxy/internal/relay"
)

// unreadable is what the link does not let the peers agree on, since it could not follow them then.
const unreadable = mysqlwire.Compression | mysqlwire.OptionalMetadata

// handshake is a connection up to the client's login. The server speaks first, and TLS begins after that.
type handshake struct {
	*proto.Conn
	offered, passedOn mysqlwire.Capabilities // by the server, and to the client
	upstreamTLS       bool
}

// firstPacket is a peer's, or as much as was read of something else.
type firstPacket struct {
	bytes []byte
	err   error
}

// readFirst takes no more than the packet, since TLS may follow it.
func readFirst(from io.Reader, number byte, fits func([]byte) bool) firstPacket {
	const largest = 128 << 10
	packet := make([]byte, mysqlwire.HeaderSize)
	n, err := io.ReadFull(from, packet)
	if err == nil && packet[n-1] == number && mysqlwire.Size(packet) <= largest {
		packet = append(packet, make([]byte, mysqlwire.Size(packet))...)
		n, err = io.ReadFull(from, packet[n:])
		n += mysqlwire.HeaderSize
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = io.EOF
	} else if err == nil && !fits(packet) {
		err = mysqlwire.ErrSyntax
	}
	return firstPacket{packet[:n], err}
}

func serve(c *proto.Conn) {
	h := &handshake{Conn: c}
	// The client is read meanwhile, to see it leave.
	logins := make(chan mysqlwire.Login, 1)
	c.Spawn(func() {
		first := readFirst(c.Client, 1, mysqlwire.IsLogin)
		if first.err == nil {
			logins <- first.bytes
			return
		}
		close(logins)
		h.copyRequests(first)
	})
	greeting := readFirst(c.Upstream, 0, mysqlwire.IsGreeting)
	if greeting.err != nil { // such as "Too many connections"
		c.Spawn(func() {
			if login := <-logins; login != nil {
				h.copyRequests(firstPacket{login, mysqlwire.ErrSyntax})
			}
		})
		h.copyReplies(greeting)
		return
	}
	h.greet(greeting.bytes)
	if login := <-logins; login == nil {
		h.copyReplies(firstPacket{})
	} else {
		h.logIn(login)
	}
}

func (h *handshake) greet(greeting mysqlwire.Greeting) {
	h.offered = greeting.Capabilities()
	h.passedOn = h.offered &^ unreadable
	if h.Route().EndsTLS {
		h.passedOn |= mysqlwire.TLS
	} else if h.OpensTLS == nil {
		h.passedOn &^= mysqlwire.TLS
	}
	greeting.Offer(h.passedOn)
	_ = h.Client.Send(greeting) // its reader meets the error again
}

func (h *handshake) logIn(login mysqlwire.Login) {
	clientTLS := login.AsksForTLS() && h.passedOn&mysqlwire.TLS != 0
	switch {
	case login.AsksForTLS() && (!clientTLS || h.OpensTLS != nil && !h.OpensTLS()):
		h.Spawn(func() { h.copyRequests(firstPacket{bytes: login}) })
		h.copyReplies(firstPacket{})
		return
	case !clientTLS && !h.secureUpstream(login, false), clientTLS && !h.EndTLS(func() bool { return h.secureUpstream(login, true) }):
		return
	case clientTLS:
		second := readFirst(h.Client, 2, mysqlwire.IsLogin)
		if len(second.bytes) == 0 && h.Route().Mimic != nil {
			h.RefusedCertificate()
		}
		if second.err != nil {
			h.Spawn(func() { h.copyRequests(second) })
			h.copyReplies(firstPacket{})
			return
		}
		login = second.bytes
	}
	asked, number := login.Capabilities()&^(unreadable|mysqlwire.TLS), byte(1)
	if h.upstreamTLS {
		asked, number = asked|mysqlwire.TLS, 2
	}
	shift := number - login[mysqlwire.HeaderSize-1]
	login.Ask(asked)
	login[mysqlwire.HeaderSize-1] = number
	serveSession(h.Conn, login, asked&h.offered, shift)
}

// secureUpstream reports whether the connection goes on. Optional TLS follows the client's, since
// a client sends its password as it is over TLS, and a server takes that only over TLS.
func (h *handshake) secureUpstream(login mysqlwire.Login, clientTLS bool) bool {
	route, offers := h.Route(), h.offered&mysqlwire.TLS != 0
	if route.UpstreamTLS == nil || route.TLSOptional && (!clientTLS || !offers) {
		return true
	}
	if route.Mimic != nil {
		route.Mimic.AlwaysAsks = true
	}
	err := errors.New("the server does not offer TLS")
	if offers {
		login.Ask(login.Capabilities() &^ unreadable)
		if _, err = h.Upstream.Write(login.TLSRequest()); err == nil {
			err = h.StartTLS(h.Upstream)
		}
	}
	if err != nil {
		h.Unreachable(err)
	}
	h.upstreamTLS = err == nil
	return h.upstreamTLS
}

// copyRequests passes on what was read of the client, and the rest as it is.
func (h *handshake) copyRequests(first firstPacket) {
	if errors.Is(first.err, mysqlwire.ErrSyntax) {
		h.Note("the start of the connection is " + first.err.Error() + "; passed on as it is, and request faults do not apply")
	}
	write := func(data []byte) error {
		h.Link.Unparsed.Add(int64(len(data)))
		return h.Send(h.Upstream, data)
	}
	if errors.Is(copyAfter(first, h.Client, write), io.EOF) {
		h.CloseWrite(h.Upstream)
	}
}

func (h *handshake) copyReplies(first firstPacket) {
	if err := copyAfter(first, h.Upstream, h.Client.Send); err != nil {
		h.Client.EndAs(h.Upstream, err)
	}
}

// copyAfter returns what ended the reading, or nil if a write failed first.
func copyAfter(first firstPacket, rest io.Reader, write func([]byte) error) error {
	if len(first.bytes) > 0 && write(first.bytes) != nil {
		return nil
	}
	if first.err != nil && !errors.Is(first.err, mysqlwire.ErrSyntax) {
		return first.err
	}
	readErr, _ := relay.CopyAll(write, rest)
	return readErr
}
