//go:build !linux || portable

package relay

import (
	"net"
)

// wire reads and writes a TCP socket.
type wire struct {
	tcp   *net.TCPConn
	quiet quietReader
}

func (w *wire) open(tcp *net.TCPConn)                { w.tcp = tcp }
func (w *wire) read(p []byte) (int, error)           { return w.tcp.Read(p) }
func (w *wire) readPooled() (*buffer, []byte, error) { return w.quiet.read(w.tcp) }
func (w *wire) write(p []byte) (int, error)          { return w.tcp.Write(p) }
func (w *wire) closeWrite()                          { _ = w.tcp.CloseWrite() }
