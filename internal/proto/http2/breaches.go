package http2

import (
	"slices"
	"strings"

	h2 "golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// checkClientFrame finds what RFC 9113 forbids in the state of a client's stream. The upstream cannot, since
// it sees only the frames that the link writes afresh. The lock is held.
func (s *session) checkClientFrame(frame h2.Frame) error {
	id := frame.Header().StreamID
	if id > s.lastTaken {
		return nil // a client cannot take back what it sent before it had the GOAWAY
	}
	stream, idle := s.client.streams[id], id > s.client.lastID || id != 0 && id%2 == 0
	streamError := func(code h2.ErrCode) error { return h2.StreamError{StreamID: id, Code: code} }
	switch f := frame.(type) {
	case *h2.SettingsFrame:
		if f.IsAck() {
			s.unacknowledged--
		}
	case *h2.PushPromiseFrame:
		return h2.ConnectionError(h2.ErrCodeProtocol)
	case *h2.PriorityFrame:
		if f.StreamDep == id && idle {
			return h2.ConnectionError(h2.ErrCodeProtocol) // an idle stream cannot be reset
		} else if f.StreamDep == id {
			return streamError(h2.ErrCodeProtocol)
		}
	case *h2.RSTStreamFrame, *h2.WindowUpdateFrame, *h2.DataFrame:
		if idle {
			return h2.ConnectionError(h2.ErrCodeProtocol)
		}
	case *h2.MetaHeadersFrame:
		switch {
		case f.HasPriority() && f.Priority.StreamDep == id, stream != nil && !stream.gotEnd && !f.StreamEnded():
			return streamError(h2.ErrCodeProtocol)
		case slices.ContainsFunc(f.Fields, isOfHTTP1):
			return streamError(h2.ErrCodeProtocol)
		case idle && s.unacknowledged == 0 && uint32(len(s.client.streams)) >= s.upstream.mostStreams:
			return streamError(h2.ErrCodeRefusedStream)
		case stream == nil && !idle && len(f.PseudoFields()) > 0: // a trailer may have crossed the link's reset
			return h2.ConnectionError(h2.ErrCodeProtocol)
		}
	}
	return nil
}

func isOfHTTP1(field hpack.HeaderField) bool {
	return slices.Contains(onlyInHTTP1, field.Name) || field.Name == "te" && !strings.EqualFold(field.Value, "trailers")
}
