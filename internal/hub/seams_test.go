package hub

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/relay"
)

func TestAConnectionMayAddALinkWhileItsOwnIsRemoved(t *testing.T) {
	t.Parallel()
	r := newRig(t, "tcp")
	config, added, serving := decode[Config](t, "{stub: {/**: ok}}"), make(chan error, 1), make(chan struct{})
	r.hub.mu.Lock()
	r.hub.links["api"].route.Serve = func(c *relay.Conn, _ *relay.Socket) {
		close(serving)
		_, _ = io.Copy(io.Discard, c.Client) // until the link is removed
		_, err := r.hub.Open("new", config)
		added <- err
	}
	require.NoError(t, r.hub.links["api"].sync())
	r.hub.mu.Unlock()
	r.connect()
	<-serving
	r.promptly(func() { assert.NoError(t, r.hub.Remove("api")) })
	require.NoError(t, <-added)
}

func (r *rig) post(body string) string {
	reply, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Post("http://"+r.addr+"/a", "application/json", strings.NewReader(body))
	require.NoError(r.t, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	require.NoError(r.t, err)
	return string(text)
}

func TestConfigureTakesAChangedStub(t *testing.T) {
	t.Parallel()
	r := openRig(t, 1, "{stub: {/**: before}}")
	require.Equal(t, "before", r.post(""))
	status, err := r.hub.Configure("api", decode[Config](t, "{stub: {/**: after}}"), true)
	require.NoError(t, err)
	r.addr = status.Listen
	assert.Equal(t, "after", r.post(""))
}

func TestAStubRouteMatchesByJSON(t *testing.T) {
	t.Parallel()
	r := openRig(t, 1, `{stub: {"{json: {$.kind: gold}}": golden, /**: other}}`)
	assert.Equal(t, "golden", r.post(`{"kind": "gold"}`))
	assert.Equal(t, "other", r.post(`{"kind": "lead"}`))
}
