package har

import (
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

func eachFrame(from io.Reader, see func(http2.Frame)) {
	framer := http2.NewFramer(nil, from)
	framer.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	framer.ReadMetaHeaders.SetAllowedMaxDynamicTableSize(math.MaxUint32)
	for frame, err := framer.ReadFrame(); err == nil; frame, err = framer.ReadFrame() {
		see(frame)
	}
}

func headerOf(frame *http2.MetaHeadersFrame) http.Header {
	header := http.Header{}
	for _, field := range frame.RegularFields() {
		header.Add(field.Name, field.Value)
	}
	return header
}

func (t *Tap) readHTTP2() (all []*Exchange) {
	streams := map[uint32]*Exchange{}
	_, _ = io.CopyN(io.Discard, &t.sent, int64(len(http2.ClientPreface)))
	eachFrame(&t.sent, func(frame http2.Frame) {
		id := frame.Header().StreamID
		if head, isHead := frame.(*http2.MetaHeadersFrame); isHead && streams[id] == nil {
			streams[id] = &Exchange{
				Destination: t.destination, Started: t.sent.now, HTTP2: true, Reply: Reply{End: t.unfinished()},
				Method: head.PseudoValue("method"), Host: head.PseudoValue("authority"), Target: head.PseudoValue("path"), Header: headerOf(head),
			}
			all = append(all, streams[id])
		} else if data, isData := frame.(*http2.DataFrame); isData && streams[id] != nil {
			streams[id].Body = append(streams[id].Body, data.Data()...)
		} else if _, left := frame.(*http2.RSTStreamFrame); left && streams[id] != nil {
			streams[id].Reply.End = Open
		}
	})
	eachFrame(&t.received, func(frame http2.Frame) {
		if x := streams[frame.Header().StreamID]; x != nil && x.Reply.End != "" {
			t.addFrame(x, frame)
		}
	})
	return slices.DeleteFunc(all, func(x *Exchange) bool { return x.Reply.Status < http.StatusOK })
}

func (t *Tap) addFrame(x *Exchange, frame http2.Frame) {
	ended := false
	switch frame := frame.(type) {
	case *http2.MetaHeadersFrame:
		if x.Reply.Status < http.StatusOK {
			x.Reply.Status, _ = strconv.Atoi(frame.PseudoValue("status"))
			x.Reply.Header, x.Took = headerOf(frame), t.received.now.Sub(x.Started)
		} else {
			x.Reply.Trailer = headerOf(frame)
		}
		ended = frame.StreamEnded()
	case *http2.DataFrame:
		x.receive(frame.Data(), t.received.now)
		ended = frame.StreamEnded()
	case *http2.RSTStreamFrame:
		x.Reply.End = Cut
	}
	if ended {
		x.Reply.End = ""
	}
}
