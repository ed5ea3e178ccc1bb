package main

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/journal"
)

const servedTopology = `
services:
  app: {run: peers-server, env: {PORT: "${app.port}", UPSTREAM: "${cp.url}"}, ready: GET /health}
links:
  cp: {stub: {GET /registry/*/peers: {json: [beta]}}}
  edge: ${app.url}
profiles:
  gone: [{link: cp, status: 410}]
setup:
  - {http: "GET ${edge.url}/pid", save: {pid: text}}
variants:
  swallow: {services: {app: {env: {BUG: swallow}}}}
`

// desk is a running `faultproxy serve`, and the folder from which a person works it.
type desk struct {
	t                       *testing.T
	dir, url, cp, announced string
	server                  *foreground
}

type foreground struct {
	*exec.Cmd
	t   *testing.T
	out *bufio.Reader
}

func newDesk(t *testing.T) *desk {
	t.Parallel()
	d := &desk{t: t, dir: t.TempDir()}
	d.write("faultproxy.yaml", servedTopology)
	d.serve("0")
	return d
}

func (d *desk) serve(port string) {
	d.server = d.start("serve -port " + port + " -config faultproxy.yaml")
	d.announced = d.server.readThrough("is serving")
	d.url, d.cp = d.address(`serving on`), d.address(`link +cp`)
}

func (d *desk) address(after string) string {
	found := regexp.MustCompile(after + ` +(\S+)`).FindStringSubmatch(d.announced)
	require.NotNil(d.t, found, d.announced)
	return found[1]
}

func (d *desk) write(name, text string) {
	require.NoError(d.t, os.WriteFile(filepath.Join(d.dir, name), []byte(text), 0o600))
}

func (d *desk) command(line string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(d.t.Context(), time.Minute)
	d.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "faultproxy", strings.Fields(line)...)
	cmd.Dir, cmd.Env = d.dir, append(os.Environ(), "FAULTPROXY_SERVER="+d.url, "FAULTPROXY_TOKEN=sesame", "GORACE=atexit_sleep_ms=0")
	return cmd
}

func (d *desk) run(exit int, line string) string {
	d.t.Helper()
	cmd := d.command(line)
	out, _ := cmd.CombinedOutput()
	require.Equal(d.t, exit, cmd.ProcessState.ExitCode(), "%s: %s", line, out)
	return string(out)
}

func (d *desk) start(line string) *foreground {
	cmd := d.command(line)
	out, err := cmd.StdoutPipe()
	require.NoError(d.t, err)
	if cmd.Args[1] != "serve" { // whose log nobody would read
		cmd.Stderr = cmd.Stdout
	}
	require.NoError(d.t, cmd.Start())
	d.t.Cleanup(func() { _ = cmd.Wait() })
	return &foreground{cmd, d.t, bufio.NewReader(out)}
}

func (f *foreground) readThrough(want string) (text string) {
	f.t.Helper()
	for !strings.Contains(text, want) {
		line, err := f.out.ReadString('\n')
		text += line
		require.NoError(f.t, err, "waiting for %q after: %s", want, text)
	}
	return text
}

// interrupt presses Ctrl-C, and returns the rest of the output.
func (f *foreground) interrupt() string {
	f.t.Helper()
	require.NoError(f.t, f.Process.Signal(os.Interrupt))
	rest, _ := io.ReadAll(f.out)
	require.NoError(f.t, f.Wait(), string(rest))
	return string(rest)
}

func (d *desk) lookUp(baggage string) int {
	request, err := http.NewRequestWithContext(d.t.Context(), http.MethodGet, d.cp+"/registry/7/peers", nil)
	require.NoError(d.t, err)
	request.Header.Set("Baggage", baggage)
	reply, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	require.NoError(d.t, err)
	defer reply.Body.Close()
	return reply.StatusCode
}

func printed[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

func TestServeTakesEverythingDownOnCtrlC(t *testing.T) {
	d := newDesk(t)
	assert.Regexp(t, `^\d+$`, d.address("saved +pid"))
	addresses := []string{d.url, d.cp, d.address("link +edge"), d.address("service +app")}
	listening := func() (count int) {
		for _, address := range addresses {
			if c, err := net.Dial("tcp", strings.TrimPrefix(address, "http://")); err == nil {
				count++
				_ = c.Close()
			}
		}
		return count
	}
	require.Equal(t, 4, listening())
	d.lookUp("")
	tail := d.start("tail cp")
	tail.readThrough("/peers")
	d.server.interrupt()
	assert.Zero(t, listening())
	tail.readThrough(d.url)
}

func TestInjectStatusTailAndClear(t *testing.T) {
	d := newDesk(t)
	assert.Contains(t, d.run(0, "inject cp status=404 --match /registry/*/peers --for 5m"), "ends at")
	assert.Equal(t, 404, d.lookUp(""))
	assert.Regexp(t, `(?m)^1 +1 +[45]m.*status: 404`, d.run(0, "status"))
	assert.Len(t, printed[map[string][]json.RawMessage](t, d.run(0, "status --json"))["faults"], 1)
	assert.Contains(t, d.run(0, "tail cp --no-follow"), "GET /registry/7/peers -> 404")
	assert.EqualValues(t, 1, printed[[]control.FaultStatus](t, d.run(0, "clear 1 --json"))[0].Hits)

	scope := printed[control.ScopeStatus](t, d.run(0, "inject --profile gone --scope mine --for 5m --json"))
	assert.WithinDuration(t, time.Now().Add(5*time.Minute), scope.Expires, time.Minute)
	assert.Equal(t, []int{410, 200}, []int{d.lookUp("faultproxy=mine"), d.lookUp("")})
	assert.Equal(t, 410, printed[journal.Entry](t, d.run(0, "tail --scope mine --no-follow --json")).Status)
	assert.Contains(t, d.run(2, "inject cp reset --scope mine --for 5m"), "clear --scope mine")
	assert.Contains(t, d.run(0, "clear --scope mine"), "after 1 hit")
	assert.Contains(t, d.run(0, "clear"), "no fault")

	for line, want := range map[string]string{
		"inject cp stauts=404": `"status"`, "inject cq reset": `"cp"`, "inject cp status": "needs a value", "inject cp reset --for 5": "--for",
		"inject --profile gon": `"gone"`, "clear 99": "no fault has the id", "status --server " + strings.Replace(d.url, "//", "//:wrong@", 1): "token",
	} {
		assert.Contains(t, d.run(2, line), want)
	}
	for line, want := range map[string]string{"inject": "cp\nedge\n", "inject cp": "rate_limit\n", "inject --profile": "gone\n", "tail --no-f": "--no-follow"} {
		assert.Contains(t, d.run(0, line+" --generate-shell-completion"), want)
	}
	assert.Contains(t, d.run(0, "completion bash"), "--generate-shell-completion")
}

func TestForegroundInjectShowsHitsAndClears(t *testing.T) {
	d := newDesk(t)
	inject := d.start("inject cp status=503")
	inject.readThrough("Ctrl-C clears")
	assert.Equal(t, 503, d.lookUp(""))
	inject.readThrough("-> 503")
	assert.Contains(t, inject.interrupt(), "after 1 hit")
	assert.Equal(t, 200, d.lookUp(""))

	inject = d.start("inject cp status=503 --json")
	inject.readThrough(`"faults"`)
	d.run(0, "clear cp")
	inject.readThrough("cleared by someone else")
}

func TestOnlyALiveInjectKeepsItsLease(t *testing.T) {
	d := newDesk(t)
	live := d.start("inject cp status=404 --scope live")
	live.readThrough("Ctrl-C clears")
	killed := d.start("inject cp status=503")
	killed.readThrough("Ctrl-C clears")
	require.NoError(t, killed.Process.Kill())
	assert.Equal(t, 503, d.lookUp(""))
	require.Eventually(t, func() bool { return d.lookUp("") == 200 }, 30*time.Second, 100*time.Millisecond)
	assert.Equal(t, 404, d.lookUp("faultproxy=live"))
	live.interrupt()
	assert.Contains(t, d.run(0, "status --json"), `"faults":[],"scopes":[]`)
}

func TestRunOnAServer(t *testing.T) {
	d := newDesk(t)
	const head = "probe: {http: 'GET ${edge.url}/peers'}\nhealthy: {contains: beta}\ncases:\n  gone:\n    fault: gone\n"
	d.write("good.yaml", head+"    expect: {contains: '410', calls: [{link: cp, count: 1}]}\n")
	d.write("logs.yaml", head+"    expect: {logs: {app: {contains: '410'}}}\n")
	d.write("variant.yaml", head+"    variant: swallow\n    expect: {contains: '410'}\n")
	assert.Regexp(t, `logs\.yaml:\d+.*server`, d.run(2, "run logs.yaml --server "+d.url))
	assert.Regexp(t, `variant.*server|server.*variant`, d.run(2, "run variant.yaml --server "+d.url))
	assert.NotContains(t, d.run(0, "tail --no-follow"), "/peers", "a refused replay sends nothing")
	d.run(0, "run good.yaml --server "+d.url)
	seen := d.run(0, "tail --no-follow -n 100")
	assert.Contains(t, seen, "-> 410")
	assert.Equal(t, 1, strings.Count(seen, "/pid"), "the server's setup is not run again")
	assert.Contains(t, d.run(0, "status --json"), `"faults":[],"scopes":[]`)
}
