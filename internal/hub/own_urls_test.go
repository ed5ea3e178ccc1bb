package hub

import (
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/proto/web"
)

// namesItself gives its own URL as a paged API does, and then another port's.
func namesItself(w http.ResponseWriter, r *http.Request) {
	self := web.Scheme(r.TLS != nil) + "://" + r.Context().Value(http.LocalAddrContextKey).(net.Addr).String()
	w.Header().Set("Content-Type", "application/json")
	body, out := fmt.Sprintf(`"%s/2" "%s/2" "%[1]s0"`, self, strings.ReplaceAll(self, "/", `\/`)), io.Writer(w)
	if strings.Contains(r.URL.Path, "header") {
		w.Header().Set("Link", "<"+self+"/2>; rel=next")
		return
	}
	if strings.Contains(r.URL.Path, "download") {
		w.Header().Set("Content-Disposition", "attachment")
	}
	if strings.Contains(r.URL.Path, "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		zip := gzip.NewWriter(w)
		defer zip.Close()
		out = zip
	}
	for _, b := range []byte(body) {
		_, _ = out.Write([]byte{b})
		if strings.Contains(r.URL.Path, "stream") {
			w.(http.Flusher).Flush()
		}
	}
}

func TestALinkToAnUpstreamOverTLSKeepsItsClient(t *testing.T) {
	t.Parallel()
	upstream := serveWeb(t, serverTLS(t, "127.0.0.1"), namesItself)
	r := h2Way{true, true}.open(t, upstream)
	for _, version := range []int{1, 2} {
		client := webClient(t, version)
		for _, path := range []string{"/", "/stream", "/gzip", "/gzip-stream"} {
			assert.Equal(t, fmt.Sprintf(`200 "https://%s/2" "https://%[1]s/2" "https://%s0"`, r.addr, upstream), fetchText(client, "https://"+r.addr+path), "%d %s", version, path)
		}
		assert.NotContains(t, fetchText(client, "https://"+r.addr+"/download"), r.addr)
		reply, err := client.Get("https://" + r.addr + "/header")
		require.NoError(t, err)
		require.NoError(t, reply.Body.Close())
		assert.Equal(t, "<https://"+r.addr+"/2>; rel=next", reply.Header.Get("Link"))
	}
}

func TestAPlainLinkTellsOfAReplyThatLeadsRoundIt(t *testing.T) {
	t.Parallel()
	upstream := serveWeb(t, nil, namesItself)
	for settings, tells := range map[string]bool{"": true, "rewrite: {urls: false}": false} {
		for _, version := range []int{1, 2} {
			r := openRig(t, 1, fmt.Sprintf("{upstream: 'h2c://%s', %s}", upstream, settings))
			for i, path := range []string{"/", "/stream", "/header"} {
				assert.NotContains(t, fetchText(webClient(t, version), "http://"+r.addr+path), r.addr)
				assert.Equal(t, tells, r.ended(i).NamesUpstream, "%d %s", version, path)
			}
		}
	}
}
