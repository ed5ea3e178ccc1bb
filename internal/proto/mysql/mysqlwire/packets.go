// Package mysqlwire finds the messages of the client/server protocol of MySQL and MariaDB.
// It keeps only bytes that have arrived, up to a limit.
package mysqlwire

import (
	"bufio"
	"encoding/binary"
	"errors"
	"strings"
)

// ErrSyntax is for bytes that are not the protocol's.
var ErrSyntax = errors.New("not MySQL's protocol")

const (
	// HeaderSize is that of a packet's length and, last, its number.
	HeaderSize = 4
	// MaxKept is how much of one command is read into memory. A longer statement is known by its start.
	MaxKept = 256 << 10
	// fullPacket is the length of a packet whose message goes on in the next.
	fullPacket = 1<<24 - 1
)

// Packet frames a short message.
func Packet(number byte, message string) []byte {
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(message))|uint32(number)<<24), message...)
}

// Size reads a packet's length from its header.
func Size(header []byte) int { return int(binary.LittleEndian.Uint32(header) & fullPacket) }

// Reader reads one message at a time: its header, then as much of its start as is wanted, and then, with Finish, the rest.
type Reader struct {
	In *bufio.Reader
	// Number is that of the last packet.
	Number byte
	Size   int

	unread int
}

// Next reads a packet's header.
func (r *Reader) Next() error {
	header, err := r.In.Peek(HeaderSize)
	if err != nil {
		return err
	}
	r.Size, r.Number = Size(header), header[HeaderSize-1]
	r.unread = r.Size
	_, err = r.In.Discard(HeaderSize)
	return err
}

// Peek returns the next few bytes of the message, which last until the next read.
func (r *Reader) Peek(most int) ([]byte, error) { return r.In.Peek(min(most, r.unread)) }

// Body reads the start of the message.
func (r *Reader) Body() (string, error) {
	var body strings.Builder
	for want := min(r.unread, MaxKept); body.Len() < want; {
		part, err := r.Peek(min(want-body.Len(), max(r.In.Buffered(), 1)))
		if err != nil {
			return "", err
		}
		body.Write(part)
		_, _ = r.In.Discard(len(part))
		r.unread -= len(part)
	}
	return body.String(), nil
}

// Finish reads to the end of the message.
func (r *Reader) Finish() error {
	for {
		n, err := r.In.Discard(r.unread)
		r.unread -= n
		if err != nil || r.Size < fullPacket {
			return err
		}
		if err := r.Next(); err != nil {
			return err
		}
	}
}

// fields takes a message apart. Past its end they are all zero.
type fields string

func (f *fields) take(size uint64) string {
	taken := (*f)[:min(size, uint64(len(*f)))]
	*f = (*f)[len(taken):]
	return string(taken)
}

func (f *fields) integer(size uint64) uint64 {
	var digits [8]byte
	copy(digits[:], f.take(size))
	return binary.LittleEndian.Uint64(digits[:])
}

// encoded reads a length-encoded integer.
func (f *fields) encoded() uint64 {
	switch first := f.integer(1); first {
	case 0xfc:
		return f.integer(2)
	case 0xfd:
		return f.integer(3)
	case 0xfe:
		return f.integer(8)
	default:
		return first
	}
}
