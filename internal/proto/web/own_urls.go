package web

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// ownURLs is how an upstream spells its own address in a reply. A client that follows such a URL leaves the link.
type ownURLs struct {
	origins [][]byte // longest first, each plain and as some JSON escapes it
	rewrite bool     // put the link's address there; otherwise the journal only tells of it
}

// newOwnURLs returns nil for a link that need not look.
func newOwnURLs(c *proto.Conn) *ownURLs {
	settings, upstreamTLS := c.Rewrite, c.Route().UpstreamTLS
	if c.UpstreamAddr == "" || settings.URLs != nil && !*settings.URLs {
		return nil
	}
	// An upstream over TLS is sent its own Host, so it is the link's doing that it names itself.
	own := &ownURLs{rewrite: settings.URLs != nil || upstreamTLS != nil && !settings.KeepHost}
	host, port, _ := net.SplitHostPort(c.UpstreamAddr)
	names, scheme, usualPort := []string{host}, "http", ":80"
	if host == "localhost" || host == "127.0.0.1" {
		names = []string{"localhost", "127.0.0.1"}
	}
	if upstreamTLS != nil {
		names, scheme, usualPort = append(names, upstreamTLS.ServerName), "https", ":443"
	}
	var hosts []string
	for _, name := range names {
		withPort := net.JoinHostPort(name, port)
		hosts = append(hosts, withPort, strings.TrimSuffix(withPort, usualPort))
	}
	for _, host := range slices.Compact(hosts) {
		own.origins = append(own.origins, []byte(scheme+"://"+host), []byte(scheme+`:\/\/`+host))
	}
	slices.SortStableFunc(own.origins, func(a, b []byte) int { return len(b) - len(a) })
	return own
}

// find returns where the first origin stands in text, or -1.
func (o *ownURLs) find(text []byte) (at, size int) {
	for o != nil {
		next := bytes.Index(text[at:], []byte("http"))
		if next < 0 {
			break
		}
		at += next
		for _, origin := range o.origins {
			if rest, found := bytes.CutPrefix(text[at:], origin); found && !continuesHost(rest) {
				return at, len(origin)
			}
		}
		at++
	}
	return -1, 0
}

func continuesHost(rest []byte) bool {
	return len(rest) > 0 && (rest[0]|0x20 >= 'a' && rest[0]|0x20 <= 'z' || strings.IndexByte("0123456789.-_:@", rest[0]) >= 0)
}

func (o *ownURLs) in(text []byte) bool {
	at, _ := o.find(text)
	return at >= 0
}

// unfinished returns the length of the end of text that more bytes might make an origin of.
func (o *ownURLs) unfinished(text []byte) int {
	for size := min(len(text), len(o.origins[0])); size > 0; size-- {
		if text[len(text)-size] == 'h' && slices.ContainsFunc(o.origins, func(origin []byte) bool { return bytes.HasPrefix(origin, text[len(text)-size:]) }) {
			return size
		}
	}
	return 0
}

func (o *ownURLs) replace(text []byte, origin string) (out []byte) {
	for at, size := o.find(text); at >= 0; at, size = o.find(text) {
		out, text = append(append(out, text[:at]...), origin...), text[at+size:]
	}
	if out == nil {
		return text
	}
	return append(out, text...)
}

// isText tells a reply that may have URLs to follow.
func isText(contentType string) bool {
	return contentType == "" || strings.HasPrefix(contentType, "text/") || strings.Contains(contentType, "json") || strings.Contains(contentType, "xml")
}

// MayRewrite leaves out a download, and a body that its client may check against a digest.
func MayRewrite(header http.Header) bool {
	for name := range header {
		if name == "Content-Range" || name == "Content-Md5" || strings.HasSuffix(name, "Digest") || strings.Contains(name, "Checksum") {
			return false
		}
	}
	encoding, isObject := header.Get("Content-Encoding"), header["X-Amz-Request-Id"] != nil && header["Etag"] != nil
	return isText(header.Get("Content-Type")) && !isObject && (encoding == "" || encoding == "gzip") &&
		!strings.HasPrefix(header.Get("Content-Disposition"), "attachment")
}

// rewriteReply puts origin, by which the client knows the link, in place of the upstream's.
func (o *ownURLs) rewriteReply(reply *toxics.Reply, origin string) {
	for _, values := range reply.Header {
		for i, value := range values {
			values[i] = string(o.replace([]byte(value), origin))
		}
	}
	if reply.Body == nil || !MayRewrite(reply.Header) {
		return
	}
	zipped := reply.Header.Get("Content-Encoding") != ""
	if reply.Length < 0 {
		reply.Body = &urlRewriter{own: o, origin: origin, source: reply.Body, zipped: zipped}
		return
	}
	held, whole, _ := reply.Hold() // the relay meets the error again
	if !whole || !zipped && !o.in(held) {
		return
	}
	rewriter := &urlRewriter{own: o, origin: origin, source: bytes.NewReader(held), zipped: zipped}
	if body, err := io.ReadAll(rewriter); err == nil && rewriter.changed {
		reply.Body, reply.Length = bytes.NewReader(body), int64(len(body))
	}
}

// urlRewriter rewrites a body as it comes, and holds back only what may be the start of an origin.
type urlRewriter struct {
	own     *ownURLs
	origin  string
	source  io.Reader
	zipped  bool
	changed bool

	sink    io.Writer // nil until the first read
	zip     *gzip.Writer
	pending []byte
	out     bytes.Buffer
	err     error
}

func (r *urlRewriter) Read(p []byte) (int, error) {
	if r.sink == nil {
		r.start()
	}
	for r.out.Len() == 0 && r.err == nil {
		var n int
		n, r.err = r.source.Read(p)
		r.pass(append(r.pending, p[:n]...))
	}
	if r.out.Len() == 0 {
		return 0, r.err
	}
	return r.out.Read(p)
}

func (r *urlRewriter) start() {
	r.sink = &r.out
	if r.zipped {
		r.source, r.err = gzip.NewReader(r.source)
		r.zip, _ = gzip.NewWriterLevel(&r.out, gzip.BestSpeed) // the level is valid
		r.sink = r.zip
	}
}

// pass writes to memory, and so cannot fail.
func (r *urlRewriter) pass(text []byte) {
	ready := len(text)
	if r.err == nil {
		ready -= r.own.unfinished(text)
	}
	r.changed = r.changed || r.own.in(text[:ready])
	_, _ = r.sink.Write(r.own.replace(text[:ready], r.origin))
	r.pending = append(text[:0], text[ready:]...)
	if r.zipped && errors.Is(r.err, io.EOF) {
		_ = r.zip.Close()
	} else if r.zipped {
		_ = r.zip.Flush()
	}
}
