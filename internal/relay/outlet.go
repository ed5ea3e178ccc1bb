package relay

// outlet is the end of a chain that writes to a socket.
type outlet struct {
	conn   *Conn
	socket *Socket
}

func (o outlet) write(data []byte) error {
	_, err := o.socket.Write(data)
	if err != nil {
		o.conn.writeFailed(o.socket, err)
	}
	return err
}

func (o outlet) closeWrite() {
	if w := o.socket.watched; w != nil && w.tap != nil {
		w.tap.ClientLeft()
	}
	if o.socket.tls != nil {
		_ = o.socket.tls.CloseWrite()
	}
	o.socket.wire.closeWrite()
	o.conn.HalfDone()
}
