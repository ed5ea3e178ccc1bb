package hub

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// testTimeout bounds each wait. Faults that must not run their course are set to an hour.
const testTimeout = 15 * time.Second

const (
	getRoot = "GET / HTTP/1.1\r\nHost: a\r\n\r\n"
	okHead  = "HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\n"
	okReply = okHead + "0123456789"
)

// tester is what *testing.T and *rapid.T share.
type tester interface {
	require.TestingT
	Helper()
	Cleanup(func())
}

func decode[T any](t tester, text string) (value T) {
	t.Helper()
	n, err := conf.Parse("test.yaml", []byte(text))
	require.NoError(t, err)
	require.NoError(t, conf.Decoder{}.Decode(n, &value))
	return value
}

func eventually(t tester, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(testTimeout); !holds(); time.Sleep(time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

// noise is size bytes in which a hole or a reordering shows.
func noise(seed byte, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return string(data)
}

func openDescriptors(t tester) int {
	entries, err := os.ReadDir("/dev/fd")
	require.NoError(t, err)
	return len(entries)
}

// rig is a hub with one link, "api", whose client and upstream the test plays.
type rig struct {
	t        tester
	hub      *Hub
	addr     string
	upstream *net.TCPListener
}

// openRig opens a link from its settings in YAML.
func openRig(t tester, seed uint64, config string) *rig {
	t.Helper()
	r := &rig{t: t, hub: New(seed, journal.New(journal.DefaultSize))}
	t.Cleanup(func() { r.promptly(r.hub.Close) })
	status, err := r.hub.Open("api", decode[Config](t, config))
	require.NoError(t, err)
	r.addr = status.Listen
	return r
}

// newRig puts a link in front of a listener of its own. more holds further settings.
func newRig(t tester, protocol string, more ...string) *rig {
	t.Helper()
	upstream := listen(t)
	r := openRig(t, 1, fmt.Sprintf("{upstream: '%s://%s', %s}", protocol, upstream.Addr(), cmp.Or(more...)))
	r.upstream = upstream
	return r
}

func listen(t tester) *net.TCPListener {
	l, err := relay.ListenTCP("127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

// onBothProtocols runs test in parallel on a TCP link and on an HTTP link.
func onBothProtocols(t *testing.T, test func(t *testing.T, r *rig)) {
	t.Parallel()
	for _, protocol := range []string{"tcp", "http"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			test(t, newRig(t, protocol))
		})
	}
}

// promptly fails the test if a call to the hub does not return.
func (r *rig) promptly(call func()) {
	r.t.Helper()
	done := make(chan struct{})
	go func() { defer close(done); call() }()
	select {
	case <-done:
	case <-time.After(testTimeout):
		require.Fail(r.t, "a call to the hub did not return")
	}
}

// inject adds a fault, written without its link, and returns its id.
func (r *rig) inject(fault string) string {
	r.t.Helper()
	faults := []toxics.Fault{decode[toxics.Fault](r.t, "{link: api, "+fault+"}")}
	var added []control.FaultStatus
	var err error
	r.promptly(func() { added, err = r.hub.Inject("", faults) })
	require.NoError(r.t, err)
	return added[0].ID
}

func (r *rig) clear(ids ...string) {
	r.t.Helper()
	for _, id := range ids {
		var err error
		r.promptly(func() { _, err = r.hub.Clear(id) })
		require.NoError(r.t, err)
	}
}

func (r *rig) hits(id string) int {
	r.t.Helper()
	for _, f := range r.hub.Faults() {
		if f.ID == id {
			return int(f.Hits)
		}
	}
	require.Fail(r.t, "no fault has the id "+id)
	return 0
}

func (r *rig) awaitHit(id string) {
	r.t.Helper()
	eventually(r.t, "the fault fires", func() bool { return r.hits(id) > 0 })
}

func (r *rig) status() Status {
	status, err := r.hub.Link("api")
	require.NoError(r.t, err)
	return status
}

// awaitIdle waits until the link holds no connection and no data.
func (r *rig) awaitIdle() {
	r.t.Helper()
	eventually(r.t, "the link is idle", func() bool { return r.status().Open == 0 && r.hub.shared.Queued.Load() == 0 })
}

func (r *rig) entries() []journal.Entry { return r.hub.Journal().Read(journal.Query{}).Entries }

// ended waits for the journal's entry i to end.
func (r *rig) ended(i int) journal.Entry {
	r.t.Helper()
	eventually(r.t, "the journal's entry ends", func() bool { all := r.entries(); return len(all) > i && all[i].End != "" })
	return r.entries()[i]
}

// connect returns the two ends of a new connection through the link.
func (r *rig) connect() (client, server *peer) {
	r.t.Helper()
	return dialPeer(r.t, r.addr), acceptPeer(r.t, r.upstream)
}

// peer is one end of a connection, on a raw socket.
type peer struct {
	*net.TCPConn
	t tester
}

func newPeer(t tester, c net.Conn, err error) *peer {
	t.Helper()
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	require.NoError(t, c.SetDeadline(time.Now().Add(testTimeout)))
	return &peer{c.(*net.TCPConn), t}
}

func dialPeer(t tester, addr string) *peer {
	t.Helper()
	c, err := net.DialTimeout("tcp", addr, testTimeout)
	return newPeer(t, c, err)
}

func acceptPeer(t tester, l *net.TCPListener) *peer {
	t.Helper()
	require.NoError(t, l.SetDeadline(time.Now().Add(testTimeout)))
	c, err := l.Accept()
	return newPeer(t, c, err)
}

func (p *peer) send(text string) {
	p.t.Helper()
	_, err := io.WriteString(p, text)
	require.NoError(p.t, err)
}

func (p *peer) expect(want string) {
	p.t.Helper()
	got := make([]byte, len(want))
	n, err := io.ReadFull(p, got)
	require.True(p.t, want == string(got[:n]), "want %.300q\n got %.300q (%d of %d bytes, %v)", want, got[:n], n, len(want), err)
}

// tell sends text and checks that the other end gets exactly that.
func (p *peer) tell(other *peer, text string) {
	p.t.Helper()
	go func() { _, _ = io.WriteString(p, text) }() // expect reports a failure, and a close ends the write
	other.expect(text)
}

// expectFIN checks that the stream ends in good order, with no more data.
func (p *peer) expectFIN() { p.t.Helper(); p.expectEnd(io.EOF) }

func (p *peer) expectRST() { p.t.Helper(); p.expectEnd(syscall.ECONNRESET) }

func (p *peer) expectEnd(want error) {
	p.t.Helper()
	got := make([]byte, 200)
	n, err := p.Read(got)
	require.ErrorIs(p.t, err, want, "read %q", got[:n])
}

// expectSilence checks that nothing arrives for a moment.
func (p *peer) expectSilence() {
	p.t.Helper()
	require.NoError(p.t, p.SetReadDeadline(time.Now().Add(50*time.Millisecond)))
	p.expectEnd(os.ErrDeadlineExceeded)
	require.NoError(p.t, p.SetReadDeadline(time.Now().Add(testTimeout)))
}

func (p *peer) halfClose() { require.NoError(p.t, p.CloseWrite()) }

func (p *peer) abort() {
	_ = p.SetLinger(0)
	_ = p.Close()
}

// flood writes until the way is full, and returns how much went.
func (p *peer) flood() (sent int) {
	p.t.Helper()
	block := make([]byte, 64<<10)
	for sent < 256<<20 {
		require.NoError(p.t, p.SetWriteDeadline(time.Now().Add(100*time.Millisecond)))
		n, err := p.Write(block)
		sent += n
		if err != nil {
			require.ErrorIs(p.t, err, os.ErrDeadlineExceeded)
			return sent
		}
	}
	require.Fail(p.t, "the link takes data without bound")
	return sent
}

// roundTrip passes one request and its reply, and returns how long that took.
func roundTrip(client, server *peer) time.Duration {
	client.t.Helper()
	start := time.Now()
	client.tell(server, getRoot)
	server.tell(client, okReply)
	return time.Since(start)
}

// extend starts the peer's time limit again.
func (p *peer) extend() { require.NoError(p.t, p.SetDeadline(time.Now().Add(testTimeout))) }
