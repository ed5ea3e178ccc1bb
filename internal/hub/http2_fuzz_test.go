package hub

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"

	"github.com/faultproxy/faultproxy/internal/proto/framertest"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// grpcMessagesEnd returns where so many messages end, if data holds that many.
func grpcMessagesEnd(data []byte, count int) (end int, reached bool) {
	for ; count > 0 && end+5 <= len(data); count-- {
		end += 5 + int(binary.BigEndian.Uint32(data[end+1:]))
	}
	return end, count == 0 && end <= len(data)
}

func FuzzGRPCMessageCounter(f *testing.F) {
	const three = "\x00\x00\x00\x00\x02hi" + "\x00\x00\x00\x00\x00" + "\x01\x00\x00\x00\x03abc"
	for after := range byte(4) {
		f.Add([]byte(three), []byte{0, 3}, after, byte(2))
	}
	f.Add([]byte(three[:len(three)-1]), []byte{}, byte(2), byte(200))
	f.Add([]byte("\x00\x7f\xff\xff\xffshort"), []byte{}, byte(0), byte(0))
	f.Fuzz(func(t *testing.T, data, sizes []byte, after, readSize byte) {
		status := &toxics.GRPCStatus{Code: 14, After: 1 + int(after)}
		passed, hits, reply := []byte{}, 0, toxics.Reply{}
		framertest.CheckAllocation(t, len(data), func() {
			passed, hits, reply = passed[:0], 0, toxics.Reply{Body: &framertest.Stream{Data: data, Sizes: sizes}}
			require.NoError(t, status.Shape(t.Context(), &reply, &toxics.Active{FaultState: new(toxics.FaultState)}, func() { hits++ }))
			for part := make([]byte, 1+int(readSize)); ; {
				n, err := reply.Body.Read(part)
				passed = append(passed, part[:n]...)
				if err != nil {
					require.Equal(t, io.EOF, err)
					return
				}
				require.NotZero(t, n, "a read made no progress")
			}
		})
		end, reached := grpcMessagesEnd(data, status.After)
		if !reached {
			require.Equal(t, string(data), string(passed))
			require.True(t, hits == 0 && reply.Trailer == nil, "the fault fired too soon")
			return
		}
		require.Equal(t, string(data[:end]), string(passed))
		require.Equal(t, 1, hits)
		require.Equal(t, "14", reply.Trailer.Get("Grpc-Status"))
	})
}

func FuzzMessageScanners(f *testing.F) {
	f.Add([]byte("data: a\r\n\r\n: x\n\ndata\r\rdata: c\n\n"), []byte{0, 2}, byte(2), false)
	f.Add([]byte("\x01\x01a\x89\x00\x80\x7e\x00\x01b\x82\x7f\x00\x00\x00\x00\x00\x00\x00\x01c\x81\x00"), []byte{0}, byte(2), true)
	f.Fuzz(func(t *testing.T, data, sizes []byte, after byte, webSocket bool) {
		read := func(sizes []byte) (passed []byte, err error) {
			reply := toxics.Reply{Header: http.Header{"Content-Type": {"text/event-stream"}}, WebSocket: webSocket, Length: -1, Body: &framertest.Stream{Data: data, Sizes: sizes}}
			cut := &toxics.Truncate{Point: toxics.Point{Messages: new(int(after))}}
			require.NoError(t, cut.Shape(t.Context(), &reply, nil, func() {}))
			return io.ReadAll(reply.Body)
		}
		whole, wholeErr := read(nil)
		inPieces, err := read(sizes)
		require.Equal(t, wholeErr, err)
		require.Equal(t, string(whole), string(inPieces), "the packets decided where messages end")
		require.True(t, bytes.HasPrefix(data, whole) && (err != nil || len(whole) == len(data)))
	})
}

// FuzzHTTP2Relay has both peers send anything. The link must not panic, must write only whole frames, and must let go of the connection.
func FuzzHTTP2Relay(f *testing.F) {
	const (
		settings = "\x00\x00\x00\x04\x00\x00\x00\x00\x00"
		get      = "\x00\x00\x03\x01\x05\x00\x00\x00\x01\x82\x86\x84"
		post     = "\x00\x00\x03\x01\x04\x00\x00\x00\x03\x83\x86\x84"
		status   = "\x00\x00\x01\x01\x04\x00\x00\x00\x01\x88"
		data     = "\x00\x00\x02\x00\x01\x00\x00\x00\x01hi"
		reset    = "\x00\x00\x04\x03\x00\x00\x00\x00\x03\x00\x00\x00\x08"
		window   = "\x00\x00\x04\x08\x00\x00\x00\x00\x00\x7f\xff\x00\x00"
		ping     = "\x00\x00\x08\x06\x00\x00\x00\x00\x0012345678"
		goAway   = "\x00\x00\x08\x07\x00\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00\x00"
	)
	faults := []string{"delay: 1us", "goaway: true, after: 1", "duplicate: true", "truncate: 1B", "stall: 1B", "status: 503", "drop_reply: true", "hang: 1h"}
	for i := range faults {
		f.Add([]byte(get+post+ping+window), []byte(status+data+reset+ping+goAway), byte(i))
		f.Add([]byte(post+reset+get+data), []byte(goAway+window+window), byte(i))
	}
	f.Fuzz(func(t *testing.T, fromClient, fromServer []byte, fault byte) {
		r := newRig(t, "h2c")
		r.inject(faults[int(fault)%len(faults)])
		client, server := r.connect()
		var readers sync.WaitGroup
		for skip, p := range map[int]*peer{0: client, len(http2.ClientPreface): server} {
			readers.Go(func() {
				_, _ = io.CopyN(io.Discard, p, int64(skip))
				framer, err := http2.NewFramer(nil, p), error(nil)
				for err == nil {
					_, err = framer.ReadFrame()
				}
				_, malformed := errors.AsType[http2.ConnectionError](err)
				assert.False(t, malformed, "the link wrote a bad frame: %v", framer.ErrorDetail())
			})
		}
		server.send(settings)
		_, _ = io.WriteString(client, http2.ClientPreface+settings+string(fromClient)) // the link may close first
		time.Sleep(time.Millisecond)
		_, _ = server.Write(fromServer)
		time.Sleep(time.Millisecond)
		client.abort()
		server.abort()
		readers.Wait()
		r.awaitIdle()
		for _, e := range r.entries() {
			require.NotContains(t, e.Note, "internal error")
			require.NotEmpty(t, e.End, "%v is still open", e)
		}
	})
}
