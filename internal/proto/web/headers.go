package web

import (
	"cmp"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Conn is an HTTP connection, with what its link changes in the traffic.
type Conn struct {
	*proto.Conn
	own *ownURLs
}

// NewConn works out those changes.
func NewConn(c *proto.Conn) Conn { return Conn{c, newOwnURLs(c)} }

// RequestChanges is what the link's settings and the faults do to a request's headers.
func (c Conn) RequestChanges(x *proto.Exchange, request func() http.Header) (changes []HeaderChange) {
	set := func(name, value string) { changes = append(changes, HeaderChange{name, []string{value}}) }
	if upstreamTLS := c.Route().UpstreamTLS; upstreamTLS != nil && !c.Rewrite.KeepHost {
		_, port, _ := net.SplitHostPort(c.UpstreamAddr)
		set("Host", strings.TrimSuffix(net.JoinHostPort(upstreamTLS.ServerName, port), ":443"))
	}
	if c.Rewrite.Host != "" {
		set("Host", c.Rewrite.Host)
	}
	if c.Rewrite.Forwarded {
		client := c.ClientHost()
		set("X-Forwarded-For", strings.Join(append(slices.Clip(request()["X-Forwarded-For"]), client), ", "))
		set("X-Forwarded-Host", cmp.Or(c.Rewrite.Host, request().Get("Host")))
		set("X-Forwarded-Proto", Scheme(c.Route().EndsTLS))
		set("X-Real-IP", client)
	}
	if len(c.Rewrite.Headers) > 0 {
		for _, name := range slices.Sorted(maps.Keys(c.Rewrite.Headers)) {
			set(name, c.Rewrite.Headers[name])
		}
	}
	if x.CountsMessages() && request().Get("Accept-Encoding") != "" {
		set("Accept-Encoding", "identity")
	} else if x.ReadsReply() {
		changes = append(changes, readableReply(request())...)
	} else if c.RewritesURLs() || c.Rewrite.OnlyGzip {
		changes = append(changes, onlyGzip(request())...)
	}
	return changes
}

// RewritesURLs reports whether the link puts its own address in place of the upstream's.
func (c Conn) RewritesURLs() bool { return c.own != nil && c.own.rewrite }

// NamesUpstream reports whether text has a URL of the upstream's.
func (c Conn) NamesUpstream(text []byte) bool { return c.own.in(text) }

// Shape runs a reply through what changes it: the link's own rewriting, and then the faults.
func (c Conn) Shape(x *proto.Exchange, reply *toxics.Reply, request func() http.Header) error {
	if c.RewritesURLs() {
		c.own.rewriteReply(reply, Scheme(c.Route().EndsTLS)+"://"+cmp.Or(request().Get("Host"), c.LinkAddr()))
	}
	return x.Shape(reply)
}

// Answered journals the link's own answer, which ends the exchange. code is its gRPC status, if it has one.
func Answered(x *proto.Exchange, answer toxics.Answer, code string) {
	x.Answered(proto.Outcome{Status: answer.Status, Code: code, RetryAfter: RetryAfter(answer.Header)})
	x.Record.Update(func(e *journal.Entry) { e.BytesDown = int64(len(answer.Body)) })
	x.Record.Finish(journal.Done)
}

// Scheme is http or https.
func Scheme(secure bool) string {
	if secure {
		return "https"
	}
	return "http"
}

// ContentLength sets that header.
func ContentLength(size int64) HeaderChange {
	return HeaderChange{"Content-Length", []string{strconv.FormatInt(size, 10)}}
}

// readableReply stops a client from asking for an encoding other than gzip.
func readableReply(request http.Header) []HeaderChange {
	if accepted := request.Get("Accept-Encoding"); accepted == "" || accepted == "gzip" {
		return nil
	}
	return []HeaderChange{{"Accept-Encoding", []string{"identity"}}}
}

// onlyGzip stops a client from asking for the encodings in which the link cannot find URLs.
func onlyGzip(request http.Header) []HeaderChange {
	switch accepted := request.Get("Accept-Encoding"); {
	case !strings.Contains(accepted, "br") && !strings.Contains(accepted, "zstd"):
		return nil
	case strings.Contains(accepted, "gzip"):
		return []HeaderChange{{"Accept-Encoding", []string{"gzip"}}}
	}
	return readableReply(request)
}

// HeaderChange gives a header new values; none removes it.
type HeaderChange struct {
	Name   string
	Values []string
}

// HeaderChanges is what makes one header into another.
func HeaderChanges(before, after http.Header) []HeaderChange {
	var changes []HeaderChange
	for name := range before {
		if after[name] == nil {
			changes = append(changes, HeaderChange{Name: name})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if !slices.Equal(before[name], after[name]) {
			changes = append(changes, HeaderChange{name, after[name]})
		}
	}
	return changes
}

// StatusHasBody reports whether a reply with this status may have one.
func StatusHasBody(status int) bool {
	return status != http.StatusNoContent && status != http.StatusNotModified
}
