// Package pgwire reads Postgres messages as far as a link needs.
// It keeps only bytes that have arrived, up to a limit.
package pgwire

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"
)

// ErrSyntax is for bytes that are not the protocol's.
var ErrSyntax = errors.New("not Postgres's protocol")

// MaxKept is how much of one message is read into memory. A longer statement is known by its start.
const MaxKept = 256 << 10

// The first messages of a client that asks for encryption.
const (
	TLSRequest = "\x00\x00\x00\x08\x04\xd2\x16\x2f"
	GSSRequest = "\x00\x00\x00\x08\x04\xd2\x16\x30"
)

// Startup is the kind of a client's first message, which has no letter.
const Startup = 0

// AskForTLS does what comes before the handshake with a server.
func AskForTLS(server io.ReadWriter) error {
	if _, err := io.WriteString(server, TLSRequest); err != nil {
		return err
	}
	var answer [1]byte
	if _, err := io.ReadFull(server, answer[:]); err != nil || answer[0] == 'S' {
		return err
	}
	return errors.New("the server does not offer TLS")
}

// Reader reads one message at a time: its kind, then its body if that is wanted, and then, with Finish, the rest.
type Reader struct {
	In *bufio.Reader
	// Starting is set until a client's first message has been read.
	Starting bool

	unread int64
}

// Next reads a message's header.
func (r *Reader) Next() (kind byte, err error) {
	const mostStartup = 10_000 // the server's own limit
	if !r.Starting {
		kind, err = r.In.ReadByte()
		if err != nil {
			return 0, err
		} else if kind < '1' || kind > 'z' {
			return 0, ErrSyntax
		}
	}
	header, err := r.In.Peek(4)
	if err != nil {
		return 0, err
	}
	size := int32(binary.BigEndian.Uint32(header))
	if size < 4 || r.Starting && size > mostStartup {
		return 0, ErrSyntax
	}
	r.unread, r.Starting = int64(size)-4, false
	_, err = r.In.Discard(4)
	return kind, err
}

// Body reads the start of the message's body.
func (r *Reader) Body() (string, error) {
	var body strings.Builder
	for want := int(min(r.unread, MaxKept)); body.Len() < want; {
		part, err := r.In.Peek(min(want-body.Len(), max(r.In.Buffered(), 1)))
		if err != nil {
			return "", err
		}
		body.Write(part)
		_, _ = r.In.Discard(len(part))
		r.unread -= int64(len(part))
	}
	return body.String(), nil
}

// Finish reads to the end of the message.
func (r *Reader) Finish() error {
	n, err := r.In.Discard(int(r.unread))
	r.unread -= int64(n)
	return err
}

// SkipRows follows Finish. It reads past the whole rows that come next and have arrived.
func (r *Reader) SkipRows() {
	rest, _ := r.In.Peek(r.In.Buffered())
	for len(rest) >= 5 && rest[0] == 'D' {
		size := int(int32(binary.BigEndian.Uint32(rest[1:])))
		if size < 4 || size >= len(rest) {
			break
		}
		rest = rest[1+size:]
	}
	_, _ = r.In.Discard(r.In.Buffered() - len(rest))
}

// Names returns the first two zero-ended strings of a body.
func Names(body string) (first, second string) {
	first, body, _ = strings.Cut(body, "\x00")
	second, _, _ = strings.Cut(body, "\x00")
	return first, second
}

// ErrorCode returns the SQLSTATE in the body of an ErrorResponse. Its text may quote values, and is left alone.
func ErrorCode(body string) string {
	for field := range strings.SplitSeq(body, "\x00") {
		if len(field) == 6 && field[0] == 'C' {
			return strings.Clone(field[1:])
		}
	}
	return "XX000"
}

// Message frames a body.
func Message(kind byte, body string) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{kind}, uint32(len(body)+4)), body...)
}

// StartupWithout frames a client's first message again, without one of its parameters.
func StartupWithout(body, name string) []byte {
	const versionSize = 4
	if strings.HasPrefix(body, "\x00\x03") && len(body) > versionSize {
		fields := strings.Split(body[versionSize:], "\x00")
		for i := 0; i+1 < len(fields); i += 2 {
			if fields[i] == name {
				fields = slices.Delete(fields, i, i+2)
			}
		}
		body = body[:versionSize] + strings.Join(fields, "\x00")
	}
	return Message(Startup, body)[1:]
}

// Query is a statement in the simple protocol.
func Query(sql string) []byte { return Message('Q', sql+"\x00") }

// Execute runs a portal to its end.
func Execute(portal string) []byte { return Message('E', portal+"\x00\x00\x00\x00\x00") }

// Error is an ErrorResponse.
func Error(severity, code, text string) []byte {
	var body bytes.Buffer
	for _, field := range []string{"S" + severity, "V" + severity, "C" + code, "M" + text, ""} {
		body.WriteString(field + "\x00")
	}
	return Message('E', body.String())
}

// StartsSession tells a client's first message: its length, and then the protocol's version or the code of a cancel.
func StartsSession(first []byte) bool {
	const cancelCode = "\x04\xd2\x16\x2e"
	return len(first) >= 8 && string(first[:2]) == "\x00\x00" && (string(first[4:7]) == "\x00\x03\x00" || string(first[4:8]) == cancelCode)
}
