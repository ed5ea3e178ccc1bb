package relay

import "time"

// readAhead is one read that was begun before anybody needed its bytes. It has one reader at a time.
type readAhead struct {
	done chan struct{}
	data []byte
	err  error

	spent bool
}

func (c *Conn) readAhead(read func([]byte) (int, error)) *readAhead {
	const enoughToTell = 2 << 10
	r := &readAhead{done: make(chan struct{}), err: ErrStopped}
	c.Spawn(func() {
		defer close(r.done)
		data := make([]byte, enoughToTell)
		n, err := read(data)
		r.data, r.err = data[:n], err
	})
	return r
}

func alreadyRead(data []byte) *readAhead {
	r := &readAhead{done: make(chan struct{}), data: data}
	close(r.done)
	return r
}

func (r *readAhead) isSpent() bool { return r == nil || r.spent }

func (r *readAhead) Read(p []byte) (int, error) {
	<-r.done
	n := copy(p, r.data)
	if r.data = r.data[n:]; len(r.data) > 0 {
		return n, nil
	}
	r.data, r.spent = nil, true
	return n, r.err
}

// firstWords waits until either peer has spoken or left, and returns what it said. All of that is read again.
func firstWords(client, upstream *readAhead) (request, greeting []byte) {
	select {
	case <-client.done:
	case <-upstream.done:
	}
	select {
	case <-client.done:
		return client.data, nil
	default:
		return nil, upstream.data
	}
}

// clientsWords is firstWords where there is no upstream, for whose greeting a client would wait in vain.
func clientsWords(client *readAhead) (request, greeting []byte) {
	select {
	case <-client.done:
		return client.data, nil
	case <-time.After(patience):
		return nil, nil
	}
}

// Opening returns a captured client's first bytes, or else the upstream's if that speaks first. No connection fault has touched them yet.
func (c *Conn) Opening(upstream *Socket) (request, greeting []byte) {
	for _, s := range []*Socket{&c.client, upstream} {
		if s != nil && s.watched.wire.isSpent() {
			s.watched.wire = c.readAhead(s.receive)
		}
	}
	if upstream == nil {
		return clientsWords(c.client.watched.wire)
	}
	return firstWords(c.client.watched.wire, upstream.watched.wire)
}

// OpeningInsideTLS is Opening for once the handshakes are done.
func (c *Conn) OpeningInsideTLS(upstream *Socket) (request, greeting []byte) {
	c.Client.ahead = c.readAhead(c.Client.decrypt)
	if upstream == nil {
		return clientsWords(c.Client.ahead)
	}
	upstream.watched.plain = c.readAhead(upstream.readPlain)
	return firstWords(c.Client.ahead, upstream.watched.plain)
}

// PassQuestion passes on a request from Opening, and the one byte that answers it. The connection then opens afresh.
func (c *Conn) PassQuestion(upstream *Socket, question []byte) {
	answer := make([]byte, 1)
	_, _ = c.client.readWire(make([]byte, len(question)))
	if _, err := upstream.writeWire(question); err == nil {
		n, _ := upstream.readWire(answer) // the next read meets the end again
		_, _ = c.client.writeWire(answer[:n])
	}
}

// ClientLeftFirst reports that OpeningInsideTLS ended with the client's leaving.
func (c *Conn) ClientLeftFirst() bool {
	select {
	case <-c.Client.ahead.done:
		return len(c.Client.ahead.data) == 0
	default:
		return false
	}
}
