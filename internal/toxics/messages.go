package toxics

import (
	"bytes"
	"encoding/binary"
	"io"
	"strings"
)

// A scanner finds where a stream's messages end, and holds none of them.
type scanner interface {
	// scan takes data up to the end of the next message, or all of it if that is not there.
	scan(data []byte) (taken int, ended bool)
}

// scanner returns nil unless the body is a stream of messages that can be read.
func (r *Reply) scanner() scanner {
	contentType, encoding := strings.ToLower(r.Header.Get("Content-Type")), r.Header.Get("Content-Encoding")
	switch {
	case r.Body == nil, encoding != "" && encoding != "identity":
		return nil
	case r.WebSocket:
		return &frameScanner{header: webSocketHeader}
	case IsGRPC(contentType), contentType == "application/grpc-web", strings.HasPrefix(contentType, "application/grpc-web+"):
		return &frameScanner{header: grpcHeader}
	case strings.HasPrefix(contentType, "text/event-stream"):
		return new(eventScanner)
	}
	return nil
}

// messageReader calls stop straight after so many messages. The rest follows if that returns nil.
type messageReader struct {
	body    io.Reader
	scanner scanner
	left    int   // messages
	length  int64 // of what is still to come, if that is known
	stop    func() error
	resumed bool
}

func (m *messageReader) Read(p []byte) (int, error) {
	if m.left == 0 && !m.resumed && m.length != 0 {
		if err := m.stop(); err != nil {
			return 0, err
		}
		m.resumed = true
	}
	n, err := m.body.Read(p)
	if m.left == 0 {
		return n, err
	}
	passed := 0
	for passed < n && m.left > 0 {
		taken, ended := m.scanner.scan(p[passed:n])
		passed += taken
		if ended {
			m.left--
		}
	}
	m.length -= int64(passed)
	if m.left > 0 {
		return n, err
	}
	m.body = io.MultiReader(bytes.NewReader(bytes.Clone(p[passed:n])), m.body) // which gives any error again
	return passed, nil
}

// frameScanner is for frames whose header gives their size.
type frameScanner struct {
	// header reads one that is whole, and says whether its frame is the last of a message.
	header func(start []byte) (size uint64, last, whole bool)
	start  []byte
	rest   uint64 // of the frame
	last   bool
}

func (s *frameScanner) scan(data []byte) (taken int, ended bool) {
	for taken < len(data) && !ended {
		if s.rest > 0 {
			part := min(s.rest, uint64(len(data)-taken))
			taken, s.rest = taken+int(part), s.rest-part
		} else {
			s.start = append(s.start, data[taken])
			taken++
			size, last, whole := s.header(s.start)
			if !whole {
				continue
			}
			s.start, s.rest, s.last = s.start[:0], size, last
		}
		ended = s.rest == 0 && s.last
	}
	return taken, ended
}

func grpcHeader(start []byte) (size uint64, last, whole bool) {
	if len(start) < 5 {
		return 0, false, false
	}
	return uint64(binary.BigEndian.Uint32(start[1:])), true, true
}

// webSocketHeader reads a server's, which has no mask (RFC 6455, 5.2). A ping, a pong or a close is no message.
func webSocketHeader(start []byte) (size uint64, last, whole bool) {
	const final, control = 0x80, 0x08
	if len(start) < 2 {
		return 0, false, false
	}
	size, last = uint64(start[1]&0x7f), start[0]&(final|control) == final
	switch {
	case size < 126:
		return size, last, true
	case size == 126 && len(start) == 4:
		return uint64(binary.BigEndian.Uint16(start[2:])), last, true
	case size == 127 && len(start) == 10:
		return binary.BigEndian.Uint64(start[2:]), last, true
	}
	return 0, false, false
}

// eventScanner is for server-sent events. A block with no data, such as a comment that keeps the stream alive, is no event.
type eventScanner struct {
	line     []byte // its first few bytes
	hasData  bool
	afterCR  bool
	usesCRLF bool
	ending   bool // only the LF of the event's blank line is to come
}

func (s *eventScanner) scan(data []byte) (taken int, ended bool) {
	for i, c := range data {
		afterCR := s.afterCR
		if s.ending && c != '\n' {
			s.ending = false
			return i, true
		}
		s.afterCR = c == '\r'
		switch {
		case c == '\n' && afterCR:
			ended, s.ending, s.usesCRLF = s.ending, false, true
		case c != '\n' && c != '\r':
			if len(s.line) < len("\ufeffdata:") {
				s.line = append(s.line, c)
			}
		case len(s.line) > 0:
			field, _, _ := strings.Cut(strings.TrimPrefix(string(s.line), "\ufeff"), ":")
			s.hasData, s.line, s.usesCRLF = s.hasData || field == "data", s.line[:0], false
		case s.hasData:
			s.hasData, s.ending = false, c == '\r' && s.usesCRLF
			ended = !s.ending
		}
		if ended {
			return i + 1, true
		}
	}
	return len(data), false
}
