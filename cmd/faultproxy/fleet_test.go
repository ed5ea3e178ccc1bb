//go:build unix

package main

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// newReplicas starts servers that each have a link cp, and returns the flags that name them all.
func newReplicas(t *testing.T, count int) (replicas []*desk, flags string) {
	t.Parallel()
	for range count {
		d := &desk{t: t, dir: t.TempDir()}
		d.write("faultproxy.yaml", "links: {cp: {stub: {GET /**: fine}}}\nprofiles: {gone: [{link: cp, status: 410}]}")
		d.serve("0")
		replicas, flags = append(replicas, d), flags+" --server "+d.url
	}
	return replicas, flags
}

func (d *desk) kill() {
	require.NoError(d.t, d.server.Process.Kill())
	_ = d.server.Wait()
}

func statusesOf(replicas []*desk) (statuses []int) {
	for _, d := range replicas {
		statuses = append(statuses, d.lookUp(""))
	}
	return statuses
}

func TestManyServersAreWorkedAsOne(t *testing.T) {
	replicas, all := newReplicas(t, 3)
	d := replicas[0]
	assert.Contains(t, d.run(0, "inject --profile gone --for 1h"+all), "on 3 servers")
	assert.Equal(t, []int{410, 410, 410}, statusesOf(replicas))
	assert.Regexp(t, `(?s)^3 servers: .*\s3 [^\n]*status: 410\} on 3 servers`, d.run(0, "status"+all))
	assert.Len(t, regexp.MustCompile(`127.0.0.1:\d+ cp GET`).FindAllString(d.run(0, "tail --no-follow"+all), -1), 3)
	assert.Contains(t, d.run(0, "clear"+all), "on 3 servers after 3 hits")
	record := d.run(0, "report --out ."+all)
	assert.Regexp(t, `^record +by hand`, record)
	got := d.drilled(record)
	require.Len(t, got.Faults, 1)
	assert.EqualValues(t, 3, got.Faults[0].Hits)

	assert.Contains(t, d.run(0, "inject cp status=503 --for 1h --share 60%"+all), "on 2 of 3 servers")
	assert.ElementsMatch(t, []int{503, 503, 200}, statusesOf(replicas))
	d.run(0, "clear cp"+all)

	replicas[2].run(0, "inject cp status=500 --for 1h --scope taken")
	assert.Contains(t, d.run(2, "inject cp status=503 --for 1h --scope taken"+all), "already exists")
	assert.Equal(t, http.StatusOK, d.lookUp("faultproxy=taken"), "it goes on all or on none")
	replicas[2].kill()
	assert.Contains(t, d.run(2, "inject cp status=503 --for 1h"+all), "nothing was injected")
	assert.Regexp(t, `does not answer: [^\d]*refused\n`, d.run(0, "status"+all))
}

func TestAServerThatRestartsGetsTheFaultAgain(t *testing.T) {
	replicas, all := newReplicas(t, 2)
	inject := replicas[0].start("inject cp status=503" + all)
	inject.readThrough("Ctrl-C")
	replicas[1].kill()
	inject.readThrough("has gone")
	replicas[1].serve(replicas[1].url[strings.LastIndex(replicas[1].url, ":")+1:])
	inject.readThrough("has joined")
	require.Eventually(t, func() bool { return replicas[1].lookUp("") == http.StatusServiceUnavailable }, 15*time.Second, 50*time.Millisecond)
	inject.readThrough(strings.TrimPrefix(replicas[1].url, "http://") + " cp GET")

	replicas[0].run(0, "clear"+all)
	inject.readThrough("cleared by someone else")
	assert.Equal(t, []int{200, 200}, statusesOf(replicas))
}

func TestACheckOnCallsNeedsEveryServer(t *testing.T) {
	replicas, all := newReplicas(t, 2)
	d := replicas[0]
	replay := func(middle string) {
		d.write("r.yaml", fmt.Sprintf(`steps:
  - inject: {link: cp, status: 503}
  - {http: %q, expect: {status: 503}}
  - {http: %q, expect: {status: 503}}
  - %s
  - expect: {calls: [{link: cp, count: 2}]}`, replicas[0].cp, replicas[1].cp, middle))
	}
	replay("clear: cp")
	d.run(0, "run r.yaml"+all)
	assert.Contains(t, d.run(0, "drill r.yaml --for 1s"+briefly+all), "played with no probe")
	replay(fmt.Sprintf("run: [sh, -c, 'kill -9 %d']", replicas[1].server.Process.Pid))
	assert.Contains(t, d.run(2, "run r.yaml"+all), "was lost with it")
}
