//go:build linux

package api

import (
	"io"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/toxics"
)

// What clients rely on, and a comparison of statuses and JSON values with the real server cannot show.

func TestToxiproxyHeadersAndVersion(t *testing.T) {
	r := toxiNewRig(t)
	version := r.call("GET", "/version", "")
	assert.JSONEq(t, `{"version":"2.11.0"}`, version.body)
	assert.Equal(t, "application/json", version.header.Get("Content-Type"))
	assert.NotEmpty(t, version.header.Get("X-Toxiproxy-Request-Id"))
	assert.NotEmpty(t, r.call("GET", "/proxies/missing", "").header.Get("X-Toxiproxy-Request-Id"))
	assert.Equal(t, 201, r.call("POST", "/proxies", r.spec("a", ""), "Content-Type", "application/x-www-form-urlencoded").status)
	for _, path := range []string{"/version", "/proxies", toxiToxics} {
		assert.Equal(t, 403, r.call("GET", path, "", "User-Agent", "Mozilla/5.0").status, path)
	}
}

func TestToxiproxyListsAreSortedAndHoldOnlyToxics(t *testing.T) {
	r := toxiNewRig(t)
	r.must(201, "POST", "/populate", "["+r.spec("z", "")+","+r.spec("a", "")+"]")
	assert.Regexp(t, `^{"a":{.*},"p":{.*},"z":{.*}}`, r.get("/proxies"))
	_, err := r.hub.Inject("", []toxics.Fault{toxics.New("p", &toxics.Blackhole{})})
	require.NoError(t, err)
	assert.Contains(t, r.get("/proxies/p"), `"toxics":[]`)
}

func TestToxiproxyWrongTypesAreNamed(t *testing.T) {
	r := toxiNewRig(t)
	assert.Contains(t, r.must(400, "PATCH", "/proxies/p", `{"enabled":"yes"}`), "bad request body: enabled cannot be a JSON string")
	assert.Contains(t, r.must(400, "POST", "/populate", `{}`), "bad request body: the body cannot be a JSON object")
}

func TestToxiproxyDisablingKeepsThePortAndToxics(t *testing.T) {
	r := toxiNewRig(t)
	r.add("x", "latency", "downstream", `"latency":1`)
	for _, enable := range []toxiCall{{"PATCH", "/proxies/p", `{"enabled":true}`}, {"POST", "/reset", ""}} {
		client, server := r.connect()
		client.tell(server, "ping")
		assert.Len(t, toxiDecode[proxy](t, r.must(200, "PATCH", "/proxies/p", `{"enabled":false}`)).Toxics, 1)
		assert.False(t, toxiAccepts(r.listen))
		client.expectEnd(io.EOF)
		server.expectEnd(io.EOF)
		r.call(enable.method, enable.path, enable.body)
		r.works()
	}
}

func TestToxiproxyRateZeroHoldsAndReleases(t *testing.T) {
	r := toxiNewRig(t)
	client, server := r.connect()
	r.add("x", "bandwidth", "downstream", `"rate":0`)
	server.send("held")
	r.awaitRead(4)
	client.expectSilence()
	r.remove("x")
	client.expect("held")
}

func TestToxiproxyTimeoutDropsDataAndClosesOnRemoval(t *testing.T) {
	r := toxiNewRig(t)
	client, server := r.connect()
	r.add("x", "timeout", "downstream", "")
	server.send("dropped")
	r.awaitRead(7)
	client.expectSilence()
	r.remove("x")
	client.expectEnd(io.EOF)
}

func TestToxiproxyResetPeerResetsAnOpenConnectionAtItsFirstByte(t *testing.T) {
	r := toxiNewRig(t)
	client, server := r.connect()
	server.tell(client, "open")
	r.add("x", "reset_peer", "downstream", "")
	client.expectSilence()
	server.send("first")
	client.expectEnd(syscall.ECONNRESET)
}

func TestToxiproxyLatencyIsOneWayAndChangesInPlace(t *testing.T) {
	r := toxiNewRig(t)
	client, server := r.connect()
	r.add("x", "latency", "downstream", `"latency":`+toxiHour)
	client.tell(server, "up")
	server.send("down")
	client.expectSilence()
	id := r.hub.Faults()[0].ID
	r.must(200, "PATCH", toxiToxics+"/x", `{"attributes":{"latency":1}}`)
	client.expect("down")
	assert.Equal(t, id, r.hub.Faults()[0].ID)
}

func TestToxiproxyLimitDataKeepsItsCountThroughAnUpdate(t *testing.T) {
	r := toxiNewRig(t)
	r.add("x", "limit_data", "downstream", `"bytes":100`)
	client, server := r.connect()
	server.tell(client, "1234")
	r.must(200, "PATCH", toxiToxics+"/x", `{"attributes":{"bytes":6}}`)
	server.send("5678")
	client.expect("56")
	client.expectEnd(io.EOF)
}
