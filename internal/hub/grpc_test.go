package hub

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/faultproxy/faultproxy/internal/journal"
	linkhttp2 "github.com/faultproxy/faultproxy/internal/proto/http2"
)

// grpcServer has a method for each form of call, and a few that misbehave.
type grpcServer struct {
	*grpc.Server
	addr    string
	waiting chan context.Context // of each call to Wait
}

func (s *grpcServer) handle(_ any, stream grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(stream)
	sent, _ := metadata.FromIncomingContext(stream.Context())
	_ = stream.SetHeader(metadata.MD{"many": sent["many"]})
	stream.SetTrailer(metadata.MD{"raw-bin": sent["raw-bin"]})
	var all []byte
	for {
		message := new(wrapperspb.BytesValue)
		if err := stream.RecvMsg(message); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		all = append(all, message.Value...)
		if method == "/t/Chat" {
			_ = stream.SendMsg(message)
		}
	}
	for range map[string]int{"/t/Get": 1, "/t/Upload": 1, "/t/List": 3, "/t/Break": 1}[method] {
		_ = stream.SendMsg(wrapperspb.Bytes(all))
	}
	switch method {
	case "/t/Break", "/t/Refuse":
		return status.Error(codes.NotFound, "größe 100%")
	case "/t/Wait":
		s.waiting <- stream.Context()
		<-stream.Context().Done()
		return stream.Context().Err()
	}
	return nil
}

func grpcCredentials(secure bool, config *tls.Config) credentials.TransportCredentials {
	if secure {
		return credentials.NewTLS(config)
	}
	return insecure.NewCredentials()
}

// openGRPC returns a server, a link in front of it, and a client of that link.
func openGRPC(t *testing.T, way h2Way, options ...grpc.ServerOption) (*grpcServer, *rig, *grpc.ClientConn) {
	listener := listen(t)
	s := &grpcServer{addr: listener.Addr().String(), waiting: make(chan context.Context, 1)}
	s.Server = grpc.NewServer(append(options, grpc.UnknownServiceHandler(s.handle), grpc.Creds(grpcCredentials(way.back, way.serverTLS(t))))...)
	go func() { _ = s.Serve(listener) }()
	t.Cleanup(s.Stop)
	r := way.open(t, s.addr)
	return s, r, dialGRPC(t, r.addr, way.front)
}

func dialGRPC(t *testing.T, addr string, secure bool) *grpc.ClientConn {
	client, err := grpc.NewClient("passthrough:///"+addr, grpc.WithNoProxy(), grpc.WithTransportCredentials(grpcCredentials(secure, clientTLS())))
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

type rpcResult struct {
	replies         []string // long ones as their digests
	header, trailer metadata.MD
	code            codes.Code
	message         string
}

func callRPC(ctx context.Context, client *grpc.ClientConn, method string, requests ...string) (result rpcResult) {
	ctx, cancel := context.WithTimeout(metadata.AppendToOutgoingContext(ctx, "many", "b", "many", "a", "raw-bin", "\x00\xff"), 2*testTimeout)
	defer cancel()
	form := &grpc.StreamDesc{ClientStreams: method == "Upload" || method == "Chat", ServerStreams: method != "Upload" && method != "Get"}
	stream, err := client.NewStream(ctx, form, "/t/"+method, grpc.Header(&result.header), grpc.Trailer(&result.trailer))
	var sending sync.WaitGroup
	defer sending.Wait()
	if err == nil {
		sending.Go(func() {
			for _, request := range requests {
				_ = stream.SendMsg(wrapperspb.Bytes([]byte(request))) // RecvMsg has the error
			}
			_ = stream.CloseSend()
		})
	}
	for err == nil {
		reply := new(wrapperspb.BytesValue)
		err = stream.RecvMsg(reply)
		if len(reply.Value) > 100 {
			result.replies = append(result.replies, fmt.Sprintf("%x", sha256.Sum256(reply.Value)))
		} else if err == nil {
			result.replies = append(result.replies, string(reply.Value))
		}
	}
	if !errors.Is(err, io.EOF) {
		result.code, result.message = status.Code(err), status.Convert(err).Message()
	}
	return result
}

// openChat starts a call that stays open, and returns a check that it still works.
func openChat(t *testing.T, client *grpc.ClientConn) (grpc.ClientStream, func()) {
	stream, err := client.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/t/Chat")
	require.NoError(t, err)
	works := func() {
		t.Helper()
		require.NoError(t, stream.SendMsg(wrapperspb.Bytes([]byte("a"))))
		require.NoError(t, stream.RecvMsg(new(wrapperspb.BytesValue)))
	}
	works()
	return stream, works
}

func TestGRPCThroughALinkEqualsDirect(t *testing.T) {
	onEveryH2Way(t, func(t *testing.T, way h2Way) {
		server, r, client := openGRPC(t, way)
		direct, large := dialGRPC(t, server.addr, way.back), noise(1, linkhttp2.StreamWindow+linkhttp2.StreamWindow/2)
		for i, c := range []struct {
			method   string
			requests []string
			replies  int
			code     string
		}{
			{"Get", []string{""}, 1, "OK"},
			{"Get", []string{large}, 1, "OK"},
			{"List", []string{large}, 3, "OK"},
			{"Upload", []string{"a", large, "", large}, 1, "OK"},
			{"Chat", []string{large, "a", large}, 3, "OK"},
			{"Chat", nil, 0, "OK"},
			{"Break", []string{"a"}, 1, "NOT_FOUND"},
			{"Refuse", []string{"a"}, 0, "NOT_FOUND"},
		} {
			want := callRPC(t.Context(), direct, c.method, c.requests...)
			require.Len(t, want.replies, c.replies)
			require.Equal(t, []string{"\x00\xff"}, want.trailer["raw-bin"])
			assert.Equal(t, want, callRPC(t.Context(), client, c.method, c.requests...))
			assert.Equal(t, "POST /t/"+c.method+" "+c.code, r.ended(i).Call()+" "+r.ended(i).Outcome())
		}
		require.NoError(t, client.Close())
		r.awaitIdle()
	})
}

func TestManyGRPCCallsShareAConnection(t *testing.T) {
	onEveryH2Way(t, func(t *testing.T, way h2Way) {
		_, r, client := openGRPC(t, way, grpc.MaxConcurrentStreams(50))
		r.inject("delay: 2ms, every: 3") // so that streams overtake each other
		r.inject("duplicate: true, match: /t/Get, every: 5")
		var calls sync.WaitGroup
		for i := range 300 {
			calls.Go(func() {
				got := callRPC(t.Context(), client, []string{"Get", "Upload", "Chat"}[i%3], fmt.Sprint(i))
				assert.Equal(t, []string{fmt.Sprint(i)}, got.replies, got.message)
			})
		}
		calls.Wait()
		assert.EqualValues(t, 1, r.status().Connections)
	})
}

func TestACopyNeedsNoStreamThatItsOriginalHolds(t *testing.T) {
	t.Parallel()
	_, r, client := openGRPC(t, h2Way{}, grpc.MaxConcurrentStreams(1))
	r.inject("duplicate: true")
	got := callRPC(t.Context(), client, "Get", noise(1, 2*linkhttp2.StreamWindow))
	assert.Equal(t, codes.OK, got.code, got.message)
	assert.Equal(t, 2, r.ended(0).Forwarded)
}

func TestAStreamThatIsNotReadStallsNoOther(t *testing.T) {
	t.Parallel()
	_, _, client := openGRPC(t, h2Way{})
	unread, _ := openChat(t, client)
	for range 8 {
		require.NoError(t, unread.SendMsg(wrapperspb.Bytes(make([]byte, linkhttp2.StreamWindow/8))))
	}
	assert.Len(t, callRPC(t.Context(), client, "List", noise(1, linkhttp2.StreamWindow)).replies, 3)
}

func TestCancellationAndDeadlinesReachTheServer(t *testing.T) {
	onEveryH2Way(t, func(t *testing.T, way h2Way) {
		server, r, client := openGRPC(t, way)
		ctx, cancel := context.WithCancel(t.Context())
		got := make(chan rpcResult)
		go func() { got <- callRPC(ctx, client, "Wait", "a") }()
		served := <-server.waiting
		deadline, _ := served.Deadline()
		assert.WithinDuration(t, time.Now().Add(2*testTimeout), deadline, testTimeout)
		cancel()
		assert.Equal(t, codes.Canceled, (<-got).code)
		eventually(t, "the server's call is cancelled", func() bool { return errors.Is(served.Err(), context.Canceled) })
		assert.Equal(t, journal.ClientLeft, r.ended(0).End)

		r.inject("hang: true")
		ctx, cancel = context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		assert.Equal(t, codes.DeadlineExceeded, callRPC(ctx, client, "Get", "a").code)
	})
}

func TestFaultsOnGRPCCalls(t *testing.T) {
	onEveryH2Way(t, func(t *testing.T, way h2Way) {
		_, r, client := openGRPC(t, way)
		_, otherWorks := openChat(t, client)
		for i, c := range []struct {
			fault, method string
			replies       int
			status, entry string
			forwarded     int
		}{
			{"grpc_status: UNAVAILABLE", "Get", 0, "Unavailable unavailable", "UNAVAILABLE", 0},
			{"grpc_status: {code: 5, message: größe 1%}", "Chat", 0, "NotFound größe 1%", "NOT_FOUND", 0},
			{"grpc_status: {code: Aborted, after: 2}", "List", 2, "Aborted aborted", "ABORTED", 1},
			{"grpc_status: {code: Aborted, after: 1}", "Chat", 1, "Aborted aborted", "ABORTED", 1},
			{"grpc_status: {code: Aborted, after: 3}", "List", 3, "Aborted aborted", "ABORTED", 1},
			{"grpc_status: {code: Aborted, after: 4}", "List", 3, "OK", "OK", 1},
			{"grpc_status: {code: OK, after: 1}", "List", 1, "OK", "OK", 1},
			{"status: 503", "Get", 0, "Unavailable", "503", 0},
			{"reset: true", "Get", 0, "Internal", "reset by the link", 0},
			{"drop_reply: true", "Get", 0, "Internal", "closed by the link", 1},
			{"truncate: 50%", "List", 1, "Internal", "200, closed by the link", 1},
			{"duplicate: true", "Get", 1, "OK", "OK", 2},
		} {
			id := r.inject(c.fault)
			got := callRPC(t.Context(), client, c.method, noise(1, 3*linkhttp2.FrameSize))
			assert.Len(t, got.replies, c.replies, c.fault)
			assert.Regexp(t, "^"+c.status, fmt.Sprint(got.code, " ", got.message), c.fault)
			assert.Equal(t, c.entry, r.ended(i+1).Outcome(), c.fault)
			assert.Equal(t, c.forwarded, r.ended(i+1).Forwarded, c.fault)
			otherWorks()
			r.clear(id)
		}
	})
}

func TestGRPCStatusLeavesOtherRequestsAloneAndMendsTheLength(t *testing.T) {
	t.Parallel()
	const message = "\x00\x00\x00\x00\x03\x0a\x01a"
	r := h2Way{}.open(t, serveWeb(t, nil, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/grpc")
		fmt.Fprint(w, message+message)
	}))
	r.inject("grpc_status: {code: ABORTED, after: 1}")
	assert.Equal(t, "200 "+message+message, fetchText(webClient(t, 2), "http://"+r.addr))
	reply, err := webClient(t, 2).Post("http://"+r.addr, "application/grpc", strings.NewReader(message))
	require.NoError(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	require.NoError(t, err)
	assert.Equal(t, message+"10", string(body)+reply.Trailer.Get("Grpc-Status"))
}

// A gRPC client pings as data comes, and a server drops one that pings while it sends nothing.
func TestASlowReplyDoesNotGetItsClientThrownOutForPings(t *testing.T) {
	t.Parallel()
	_, r, client := openGRPC(t, h2Way{})
	_, otherWorks := openChat(t, client)
	r.inject("drip: 1KB/s")
	assert.Equal(t, codes.OK, callRPC(t.Context(), client, "Get", noise(1, 1000)).code)
	otherWorks()
}

func TestAGracefulStopLetsOpenCallsFinish(t *testing.T) {
	t.Parallel()
	server, r, client := openGRPC(t, h2Way{})
	chat, works := openChat(t, client)
	state := client.GetState()
	go server.GracefulStop()
	require.True(t, client.WaitForStateChange(t.Context(), state))
	works()
	require.NoError(t, chat.CloseSend())
	assert.ErrorIs(t, chat.RecvMsg(new(wrapperspb.BytesValue)), io.EOF)
	r.awaitIdle()
}

func TestAServerThatDiesTakesItsCallsWithIt(t *testing.T) {
	onEveryH2Way(t, func(t *testing.T, way h2Way) {
		server, r, client := openGRPC(t, way)
		chat, _ := openChat(t, client)
		server.Stop()
		assert.Equal(t, codes.Unavailable, status.Code(chat.RecvMsg(new(wrapperspb.BytesValue))))
		assert.Contains(t, []journal.End{journal.UpstreamClosed, journal.UpstreamReset}, r.ended(0).End)
		r.awaitIdle()
	})
}

func TestTheJournalKnowsWhetherALostReplyWasARefusal(t *testing.T) {
	t.Parallel()
	_, r, client := openGRPC(t, h2Way{})
	r.inject("drop_reply: true")
	for i, method := range []string{"Get", "Refuse"} {
		callRPC(t.Context(), client, method, "a")
		assert.Equal(t, []journal.Effect{journal.Happened, journal.DidNot}[i:i+1], r.ended(i).Effects(), method)
	}
}
