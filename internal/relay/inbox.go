package relay

import (
	"bytes"
	"io"
)

// inbox is what the client sent, after the connection faults, for a protocol's
// parser to read. With no such fault it reads the socket itself.
type inbox struct {
	conn       *Conn
	deliveries chan delivery
	taken      chan struct{}

	pumping bool // a goroutine reads the socket into the chain
	owed    bool // the chain waits to hear that rest was dealt with
	rest    []byte
	err     error
}

type delivery struct {
	data   []byte
	err    error
	direct bool // the pump has left: read the socket again
}

func newInbox(c *Conn) *inbox {
	in := &inbox{conn: c, deliveries: make(chan delivery), taken: make(chan struct{}, 1)}
	c.up.setSink(in)
	return in
}

// Read returns io.EOF for the client's FIN. After any other error the connection has ended.
func (in *inbox) Read(p []byte) (int, error) {
	c := in.conn
	for len(in.rest) == 0 {
		if in.owed {
			in.owed = false
			in.taken <- struct{}{}
		}
		if in.err != nil {
			return 0, in.err
		}
		if !in.pumping {
			n, err := c.client.Read(p)
			if err == nil && !c.up.hasStages() {
				return n, nil
			}
			in.pumping = true
			first := bytes.Clone(p[:n])
			c.Spawn(func() { in.pump(first, err) })
		}
		select {
		case d := <-in.deliveries:
			in.rest, in.err, in.pumping, in.owed = d.data, d.err, !d.direct, d.data != nil
		case <-c.ctx.Done():
			in.err = ErrStopped
		}
	}
	n := copy(p, in.rest)
	in.rest = in.rest[n:]
	return n, nil
}

// pump feeds the chain for as long as it has stages.
func (in *inbox) pump(first []byte, readErr error) {
	c := in.conn
	write := func(data []byte) error {
		if err := c.up.write(data); err != nil || c.up.hasStages() {
			return err
		}
		in.deliver(delivery{direct: true})
		return io.EOF
	}
	var writeErr error
	if readErr == nil {
		writeErr = write(first)
		if writeErr == nil {
			readErr, writeErr = CopyAll(write, &c.client)
		}
	}
	if writeErr == nil {
		c.up.endAs(&c.client, readErr)
	}
}

func (in *inbox) deliver(d delivery) {
	select {
	case in.deliveries <- d:
	case <-in.conn.ctx.Done():
	}
}

// write returns once the parser asks for more, so that a cut cannot overtake data.
func (in *inbox) write(data []byte) error {
	in.deliver(delivery{data: bytes.Clone(data)})
	select {
	case <-in.taken:
		return nil
	case <-in.conn.ctx.Done():
		return ErrStopped
	}
}

func (in *inbox) closeWrite() { in.deliver(delivery{err: io.EOF}) }
