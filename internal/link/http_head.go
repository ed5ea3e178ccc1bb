package link

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Rewrite changes the headers of each request.
type Rewrite struct {
	Host      string            `key:"host" doc:"The Host that the upstream sees"`
	KeepHost  bool              `key:"keep_host" doc:"Leave the client's Host as it is, where an upstream over TLS would be sent its own"`
	URLs      *bool             `key:"urls" doc:"Put the link's address where a reply has the upstream's own; the default is true for an upstream over TLS"`
	Forwarded bool              `key:"forwarded" doc:"Set X-Forwarded-Host, X-Forwarded-Proto and X-Real-IP, and append to X-Forwarded-For"`
	Headers   map[string]string `key:"headers" doc:"Other headers to set"`
}

// Validate implements conf.Validator.
func (r *Rewrite) Validate() error {
	if r.KeepHost && r.Host != "" {
		return errors.New("give host or keep_host, not both")
	}
	return cmp.Or(toxics.CheckHeaders(map[string]string{"Host": r.Host}), toxics.CheckHeaders(r.Headers))
}

// requestChanges is what the link's settings and a plan do to a request's headers.
func (c *conn) requestChanges(plan *toxics.Plan, request func() http.Header) (changes []headerChange) {
	if c.route.upstreamTLS != nil && (c.route.Rewrite == nil || !c.route.Rewrite.KeepHost) {
		changes = append(changes, headerChange{"Host", []string{c.route.upstreamHost()}})
	}
	if rewrite := c.route.Rewrite; rewrite != nil {
		changes = append(changes, rewrite.changes(request(), c)...)
	}
	if plan != nil && plan.ReadsReply {
		changes = append(changes, readableReply(request())...)
	} else if c.route.ownURLs.rewrites() {
		changes = append(changes, onlyGzip(request())...)
	}
	return changes
}

func httpScheme(secure bool) string {
	if secure {
		return "https"
	}
	return "http"
}

func contentLength(size int64) headerChange {
	return headerChange{"Content-Length", []string{strconv.FormatInt(size, 10)}}
}

func (r *Rewrite) changes(request http.Header, c *conn) []headerChange {
	var changes []headerChange
	set := func(name, value string) { changes = append(changes, headerChange{name, []string{value}}) }
	if r.Host != "" {
		set("Host", r.Host)
	}
	if r.Forwarded {
		client := c.client.RemoteAddr().(*net.TCPAddr).IP.String()
		set("X-Forwarded-For", strings.Join(append(slices.Clip(request["X-Forwarded-For"]), client), ", "))
		set("X-Forwarded-Host", cmp.Or(r.Host, request.Get("Host")))
		set("X-Forwarded-Proto", httpScheme(c.route.endsTLS()))
		set("X-Real-IP", client)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Headers)) {
		set(name, r.Headers[name])
	}
	return changes
}

// readableReply stops a client from asking for an encoding other than gzip.
func readableReply(request http.Header) []headerChange {
	if accepted := request.Get("Accept-Encoding"); accepted == "" || accepted == "gzip" {
		return nil
	}
	return []headerChange{{"Accept-Encoding", []string{"identity"}}}
}

// onlyGzip stops a client from asking for the encodings in which the link cannot find URLs.
func onlyGzip(request http.Header) []headerChange {
	switch accepted := request.Get("Accept-Encoding"); {
	case !strings.Contains(accepted, "br") && !strings.Contains(accepted, "zstd"):
		return nil
	case strings.Contains(accepted, "gzip"):
		return []headerChange{{"Accept-Encoding", []string{"gzip"}}}
	}
	return readableReply(request)
}

// headerChange gives a header new values; none removes it.
type headerChange struct {
	name   string
	values []string
}

func headerChanges(before, after http.Header) []headerChange {
	var changes []headerChange
	for name := range before {
		if after[name] == nil {
			changes = append(changes, headerChange{name: name})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if !slices.Equal(before[name], after[name]) {
			changes = append(changes, headerChange{name, after[name]})
		}
	}
	return changes
}

// editHead applies changes to a message's head. Every other line keeps its
// bytes and its place. Of two changes to one header, the later stands.
func editHead(head []byte, changes []headerChange) []byte {
	out := make([]byte, 0, len(head)+64*len(changes))
	written := make([]bool, len(changes))
	write := func(name []byte) (changed bool) {
		for i, change := range slices.Backward(changes) {
			if !strings.EqualFold(change.name, string(name)) {
				continue
			}
			if !written[i] {
				for _, value := range change.values {
					out = append(append(append(append(out, name...), ": "...), value...), "\r\n"...)
				}
			}
			written[i] = true
			return true
		}
		return false
	}
	started, skipping := false, false
	for line := range bytes.Lines(head) {
		switch blank := len(bytes.TrimRight(line, "\r\n")) == 0; {
		case !started:
			started = !blank
		case blank:
			for _, change := range changes {
				write([]byte(change.name))
			}
			skipping = false
		case line[0] != ' ' && line[0] != '\t': // a folded line goes with the one before
			name, _, _ := bytes.Cut(line, []byte(":"))
			skipping = write(name)
		}
		if !skipping {
			out = append(out, line...)
		}
	}
	return out
}
