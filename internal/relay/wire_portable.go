//go:build !linux || portable

package relay

// wire reads and writes a socket.
type wire struct {
	stream Stream
	quiet  quietReader
}

func (w *wire) open(stream Stream)                   { w.stream = stream }
func (w *wire) read(p []byte) (int, error)           { return w.stream.Read(p) }
func (w *wire) readPooled() (*buffer, []byte, error) { return w.quiet.read(w.stream) }
func (w *wire) write(p []byte) (int, error)          { return w.stream.Write(p) }
func (w *wire) closeWrite()                          { _ = w.stream.CloseWrite() }

func (*wire) writeNow([]byte, bool) (int, error) { return 0, nil }
