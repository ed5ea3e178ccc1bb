//go:build linux

package docs_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/testservers"
)

// shortcuts make a command fit in a test. What takes minutes has only its flags and selection checked.
var shortcuts = [][2]string{
	{`\s+# .*`, ""},
	{`^go run ./cmd/faultproxy`, "faultproxy"},
	{`^(go test \./\.\.\.|go install \./cmd/faultproxy)$`, "true"}, // this is the one, and TestMain has done the other
	{`^go (test|run) `, "go -C " + root + " $1 "},
	{`run \./bench.*`, "$0 -h"},
	{`^faultproxy run .*(--suite|--prove).*`, "$0 --list"},
	{`^faultproxy sweep (--deadline 5s (-- curl|--link URL)|replays)`, "faultproxy sweep --only 404 $1"},
	{`--deadline 5s`, "--deadline 10s"}, // room for a slow start on a busy machine
	{`^faultproxy tail`, "$0 --no-follow"},
	{`^curl `, "curl --fail-with-body --silent --show-error "},
	{`0\.0\.0\.0|\bstaging\b`, "127.0.0.1"},
	{`faultproxy serve`, "$0 -port 8474"},
}

// terminal runs one page's commands in order. Each port that they name stands for one of the test's own.
type terminal struct {
	t          *testing.T
	dir        string
	ports      map[string]string
	stopServer func()
}

var namedPort = regexp.MustCompile(`(localhost:|127\.0\.0\.1:|-port |':)([1-9]\d+)`)

func (term *terminal) localise(text string) string {
	return namedPort.ReplaceAllStringFunc(text, func(address string) string {
		parts := namedPort.FindStringSubmatch(address)
		if term.ports[parts[2]] == "" {
			port, claim, err := service.ReservePort()
			require.NoError(term.t, err)
			term.t.Cleanup(func() { _ = claim.Close() })
			term.ports[parts[2]] = fmt.Sprint(port)
		}
		return parts[1] + term.ports[parts[2]]
	})
}

func (term *terminal) command(line string) *exec.Cmd {
	cmd, server := exec.Command("sh", "-c", "exec env "+term.localise(line)), term.localise("http://127.0.0.1:8474")
	cmd.Dir, cmd.Env = term.dir, append(os.Environ(), "FAULTPROXY_SERVER="+server, "TOXIPROXY_URL="+server)
	return cmd
}

// serve puts a server in place of the last one.
func (term *terminal) serve(line string) {
	term.stopServer()
	cmd := term.command(line)
	cmd.Stderr = term.t.Output()
	require.NoError(term.t, cmd.Start())
	term.stopServer = func() {
		_ = cmd.Process.Signal(syscall.SIGINT)
		assert.NoError(term.t, cmd.Wait(), line)
	}
	require.Eventually(term.t, func() bool {
		reply, err := http.Get(term.localise("http://127.0.0.1:8474/healthz"))
		return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
	}, 3*time.Minute, 20*time.Millisecond, line)
}

func (term *terminal) enter(line string) (output string) {
	for _, shortcut := range shortcuts {
		line = regexp.MustCompile(shortcut[0]).ReplaceAllString(line, shortcut[1])
	}
	switch {
	case strings.Contains(line, "faultproxy serve"):
		term.serve(line)
		return ""
	case strings.Contains(line, "list_peers.py"), strings.Contains(line, "run peers.yaml"):
		return run(term.t, term.command(line), term.dir, 1) // its bug is found
	}
	return run(term.t, term.command(line), term.dir, 0)
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestCommands(t *testing.T) {
	t.Parallel()
	testservers.Need(t, "python3", "curl")
	eachPage(t, func(t *testing.T, dir string, blocks []string) {
		registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `[{"name": "beta"}]`)
		}))
		defer registry.Close()
		term := &terminal{t, dir, map[string]string{"9090": fmt.Sprint(registry.Listener.Addr().(*net.TCPAddr).Port)}, func() {}}
		defer func() { term.stopServer() }()
		write(t, dir, "toxiproxy.json", term.localise(examples(t, "toxiproxy.md", "json")[0]))
		for _, example := range blocks {
			example = strings.TrimSpace(strings.ReplaceAll(example, "\\\n", ""))
			lines := strings.Split(example, "\n")
			if command, shown := strings.CutPrefix(lines[0], "$ "); shown {
				output := oneLine(term.enter(command))
				for _, line := range lines[1:] {
					assert.Contains(t, output, oneLine(term.localise(line)))
				}
				continue
			}
			for _, line := range lines {
				term.enter(line)
			}
			if strings.Contains(example, "FAULTPROXY_TOKEN=") {
				term.enter("faultproxy serve") // the sections that follow use none
			}
		}
	}, "sh", "console")
}
