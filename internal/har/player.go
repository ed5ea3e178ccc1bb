package har

import (
	"context"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/toxics"
	"github.com/faultproxy/faultproxy/internal/wait"
)

// Player is an upstream that answers from a tape. Being a real server, it meets every fault as any other does.
type Player struct {
	tape *Tape
	Leeway

	addr    relay.Dialled
	server  http.Server
	serving sync.WaitGroup
	visits  sync.Map // by the address of their end of the connection

	mu     sync.Mutex
	played map[*Exchange]bool
}

// Leeway is what a player does about a request that the tape lacks.
type Leeway struct {
	AnyBody bool // a write gets the reply to one with another body
	Fetches bool // a read is made for real, once
}

// Visit is a client of a player.
type Visit struct {
	To     string // empty if it may be given the entries of any destination
	Secure atomic.Bool
	// Missed is told of each request that nothing fits. It may be nil.
	Missed func(why string)
	// Real and Roots are for fetching.
	Real  relay.Upstream
	Roots func() *x509.CertPool

	player *Player
}

// NewPlayer starts to serve a tape.
func NewPlayer(tape *Tape, leeway Leeway) (*Player, error) {
	listener, err := relay.ListenTCP("127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Player{tape: tape, Leeway: leeway, addr: relay.Dialled(listener.Addr().String()), played: map[*Exchange]bool{}}
	p.server = http.Server{Handler: p, ErrorLog: log.New(io.Discard, "", 0), ReadHeaderTimeout: time.Hour, Protocols: new(http.Protocols)}
	p.server.Protocols.SetHTTP1(true)
	p.server.Protocols.SetUnencryptedHTTP2(true)
	p.server.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			p.visits.Delete(conn.RemoteAddr().String())
		}
	}
	p.serving.Go(func() { _ = p.server.Serve(listener) })
	return p, nil
}

// Tape is what it plays.
func (p *Player) Tape() *Tape { return p.tape }

// For returns the player as the upstream of a visit.
func (p *Player) For(v *Visit) relay.Upstream {
	v.player = p
	return v
}

// Dial implements relay.Upstream.
func (v *Visit) Dial(ctx context.Context) (relay.Stream, error) {
	conn, err := v.player.addr.Dial(ctx)
	if err == nil {
		v.player.visits.Store(conn.LocalAddr().String(), v)
	}
	return conn, err
}

// Rewind has repeated requests start again at their first reply.
func (p *Player) Rewind() {
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.played)
}

// Close ends its connections.
func (p *Player) Close() {
	_ = p.server.Close()
	p.serving.Wait()
}

// next picks the first that has yet to be played. The last one repeats.
func (p *Player) next(fitting []*Exchange) *Exchange {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(fitting, func(x *Exchange) bool { return !p.played[x] })
	if i < 0 {
		i = len(fitting) - 1
	}
	p.played[fitting[i]] = true
	return fitting[i]
}

func (p *Player) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	known, isOurs := p.visits.Load(r.RemoteAddr)
	if !isOurs {
		panic(http.ErrAbortHandler) // a tape in memory holds credentials
	}
	visit := known.(*Visit)
	request := &Exchange{
		Destination: Destination{To: visit.To, Secure: visit.Secure.Load()}, HTTP2: r.ProtoMajor == 2,
		Method: r.Method, Host: r.Host, Target: r.URL.RequestURI(), Header: r.Header,
	}
	p.readBody(w, r, request)
	fitting := p.tape.fitting(request, p.AnyBody && !request.isRead())
	if fitting == nil && p.Fetches && request.isRead() && r.Header.Get("Upgrade") == "" {
		if fitting = p.tape.fetchOnce(r.Context(), visit, request); fitting == nil {
			panic(http.ErrAbortHandler) // as the destination has done
		}
	}
	if fitting == nil {
		visit.miss(w, p.tape.explainMiss(request))
	} else if x := p.next(fitting); x.Reply.End == Missing {
		visit.miss(w, "The recording has "+r.Method+" "+r.URL.Path+" without its content, as when a browser saves it so.")
	} else {
		x.Reply.play(w, r)
	}
}

// readingRPC is needed since every gRPC call is a POST.
var readingRPC = regexp.MustCompile(`/(Batch)?(Get|List|Range|Read|Query|Search|Find|Fetch|Lookup|Describe)([A-Z]\w*)?$`)

func (x *Exchange) isGRPC() bool { return toxics.IsGRPC(x.Header.Get("Content-Type")) }

func (x *Exchange) isRead() bool {
	return slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions, "PROPFIND", "REPORT", "QUERY"}, x.Method) ||
		x.isGRPC() && readingRPC.MatchString(x.Target)
}

// readBody takes a request's stream to be whole once it falls silent, since a gRPC client may wait for a reply before it ends one.
func (p *Player) readBody(w http.ResponseWriter, r *http.Request, into *Exchange) {
	buffer := make([]byte, 16<<10)
	for err := error(nil); err == nil && len(into.Body) < MaxSize; {
		if r.ProtoMajor == 2 && r.ContentLength < 0 {
			silence := time.Second
			if len(into.Body) > 0 && len(into.Body) < len(buffer) && p.tape.hasExactly(into) {
				silence = 20 * time.Millisecond
			}
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(silence))
		}
		var n int
		n, err = r.Body.Read(buffer)
		into.Body = append(into.Body, buffer[:n]...)
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, os.ErrDeadlineExceeded) {
			panic(http.ErrAbortHandler)
		}
	}
}

func (v *Visit) miss(w http.ResponseWriter, why string) {
	if v.Missed != nil {
		v.Missed(why)
	}
	http.Error(w, why, http.StatusNotImplemented)
}

// The pauses of a stream are played back up to these limits.
const (
	longestPause = time.Second
	allPauses    = 10 * time.Second
)

func (reply *Reply) play(w http.ResponseWriter, r *http.Request) {
	header, out := w.Header(), http.NewResponseController(w)
	header["Content-Type"], header["Date"] = nil, nil // or the server makes them up
	maps.Copy(header, reply.Header.Clone())
	header.Del("Transfer-Encoding")
	if header.Get("Content-Length") != "" && reply.End == "" && r.Method != http.MethodHead {
		header.Set("Content-Length", strconv.Itoa(len(reply.Body)))
	}
	w.WriteHeader(reply.Status)
	sent, left := 0, allPauses
	for _, pause := range reply.Pauses {
		until, duration := min(max(pause.At, sent), len(reply.Body)), min(time.Duration(pause.Milliseconds)*time.Millisecond, longestPause, left)
		_, _ = w.Write(reply.Body[sent:until])
		_ = out.Flush()
		sent, left = until, left-duration
		wait.Sleep(r.Context(), duration)
	}
	_, _ = w.Write(reply.Body[sent:])
	if len(reply.Trailer) > 0 || reply.End != "" {
		_ = out.Flush()
	}
	for name, values := range reply.Trailer {
		header[http.TrailerPrefix+name] = values
	}
	if reply.End == Open {
		<-r.Context().Done()
	}
	if reply.End != "" {
		panic(http.ErrAbortHandler)
	}
}
