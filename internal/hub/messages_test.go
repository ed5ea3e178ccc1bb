package hub

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/relay"
)

// arrival is the result of a read that is under way.
func arrival[T any](read func() T) <-chan T {
	result := make(chan T, 1)
	go func() { result <- read() }()
	return result
}

func requireNothingArrives[T any](t *testing.T, result <-chan T) {
	t.Helper()
	select {
	case got := <-result:
		require.Fail(t, "the stream went on", "%v", got)
	case <-time.After(100 * time.Millisecond):
	}
}

func TestStallAfterServerSentEvents(t *testing.T) {
	t.Parallel()
	const two, third = ": hello\n\nretry: 5\n\ndata: one\ndata: more\n\nevent: e\ndata: two\n\n", "data: three\n\n"
	for version := 1; version <= 2; version++ {
		for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
			t.Run(fmt.Sprintf("HTTP/%d %q", version, lineEnd), func(t *testing.T) {
				t.Parallel()
				written := strings.NewReplacer("\n", lineEnd).Replace
				r, client := h2Way{}.open(t, serveWeb(t, nil, func(w http.ResponseWriter, r *http.Request) {
					assert.NotContains(t, r.Header.Get("Accept-Encoding")+r.URL.Path, "gzip/events")
					w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
					w.(http.Flusher).Flush()
					_, _ = io.WriteString(w, written(two+third))
				})), webClient(t, version)
				id := r.inject("match: /events, stall: {messages: 2}")
				reply, err := client.Get("http://" + r.addr + "/events")
				require.NoError(t, err)
				defer reply.Body.Close()
				got := make([]byte, len(written(two)))
				_, err = io.ReadFull(reply.Body, got)
				require.NoError(t, err)
				assert.Equal(t, written(two), string(got))
				rest := arrival(func() string { rest, _ := io.ReadAll(reply.Body); return string(rest) })
				assert.Equal(t, "200 "+written(two+third), fetchText(client, "http://"+r.addr+"/other"))
				requireNothingArrives(t, rest)
				assert.Equal(t, 1, r.hits(id))
				r.clear(id)
				assert.Equal(t, written(third), <-rest)
			})
		}
	}
}

func TestStallAndTruncateAfterWebSocketMessages(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	defer cancel()
	r := openRig(t, 1, "{upstream: 'http://"+serveWeb(t, nil, func(w http.ResponseWriter, r *http.Request) {
		socket, err := websocket.Accept(w, r, nil)
		if !assert.NoError(t, err) {
			return
		}
		defer func() { _ = socket.CloseNow() }()
		socket.SetReadLimit(-1)
		for kind, data, err := socket.Read(ctx); err == nil; kind, data, err = socket.Read(ctx) {
			fragments, _ := socket.Writer(ctx, kind)
			_, _ = fragments.Write(data[:len(data)/2])
			_, _ = fragments.Write(data[len(data)/2:])
			_ = fragments.Close()
		}
	})+"'}")
	afterTwo := func() <-chan string {
		socket, _, err := websocket.Dial(ctx, "ws://"+r.addr, nil) //nolint:bodyclose // the library does
		require.NoError(t, err)
		t.Cleanup(func() { _ = socket.CloseNow() })
		socket.SetReadLimit(-1)
		echo := func(text string) string {
			_ = socket.Write(ctx, websocket.MessageBinary, []byte(text)) // the read fails too
			_, data, err := socket.Read(ctx)
			if err != nil {
				return err.Error()
			}
			return string(data)
		}
		for _, size := range []int{1000, 200_000} {
			require.True(t, noise(1, size) == echo(noise(1, size)))
		}
		return arrival(func() string { return echo("three") })
	}
	id := r.inject("stall: {messages: 2}, first: 1")
	stalled := afterTwo()
	assert.Equal(t, "three", <-afterTwo())
	requireNothingArrives(t, stalled)
	r.clear(id)
	assert.Equal(t, "three", <-stalled)

	r.inject("truncate: {messages: 2}")
	assert.Contains(t, <-afterTwo(), "EOF")
}

func TestStallAfterGRPCMessages(t *testing.T) {
	onEveryH2Way(t, func(t *testing.T, way h2Way) {
		_, r, client := openGRPC(t, way)
		id := r.inject("match: /t/Chat, stall: {messages: 2}")
		chat, works := openChat(t, client)
		works()
		require.NoError(t, chat.SendMsg(wrapperspb.Bytes([]byte("c"))))
		third := arrival(func() error { return chat.RecvMsg(new(wrapperspb.BytesValue)) })
		assert.Len(t, callRPC(t.Context(), client, "List", "a").replies, 3)
		requireNothingArrives(t, third)
		r.clear(id)
		require.NoError(t, <-third)

		r.inject("truncate: {messages: 2}")
		cut := callRPC(t.Context(), client, "List", "a")
		assert.Len(t, cut.replies, 2)
		assert.Equal(t, codes.Internal, cut.code)
	})
}

func TestTruncateWithAResetDeliversItsShareFirst(t *testing.T) {
	t.Parallel()
	for _, size := range []int{10, 8 << 20} {
		r := openRig(t, 1, "{upstream: 'http://"+serveWeb(t, nil, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", fmt.Sprint(size))
			_, _ = w.Write(make([]byte, size))
		})+"'}")
		r.inject("truncate: {at: 50%, reset: true}")
		reply, err := webClient(t, 1).Get("http://" + r.addr)
		require.NoError(t, err)
		time.Sleep(200 * time.Millisecond) // the link has written all that it will, and much of it is unsent
		got, err := io.Copy(io.Discard, reply.Body)
		_ = reply.Body.Close()
		require.ErrorIs(t, err, syscall.ECONNRESET)
		assert.True(t, got == int64(size/2) || size > 10 && !relay.CanDropPackets, "%d of %d", got, size)
		assert.Equal(t, journal.Reset, r.ended(0).End)
	}
}
