package sweep_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/replayfile"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/script"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/sweep"
	"github.com/faultproxy/faultproxy/internal/testservers"
)

// specimen is a client with a planted bug, and its correct twin.
type specimen struct {
	name  string // a script's file, or a function of the Go binary
	grade report.Grade
	call  string
	fault string
}

var corpus = []specimen{
	{"attente.sh", report.Hung, "GET /rates", "500 always"},
	{"inventory", report.Hung, "GET /items", "stall always"},
	{"cache.sh", report.Stuck, "GET /settings", "html once"},
	{"rates.py", report.Silent, "GET /mirror/rates", "500 always"},
	{"peers.py", report.Silent, "GET /items", "404 always"},
	{"lager.py", report.Silent, "POST /orders", "503 always"},
	{"audit.py", report.Crashed, "GET /items", "html always"},
	{"guestbook.sh", report.Silent, "POST /notes", "500 always"},
	{"toggle.sh", report.Silent, "PUT /settings", "401 always"},
	{"count.sh", report.Silent, "GET /items", "500 always"},
	{"deploy.sh", report.Duplicated, "POST /orders", "lost-reply once"},
	{"whoami", report.Crashed, "GET /me", "wrong-shape always"},
	{"checkout", report.Duplicated, "POST /orders", "lost-reply once"},
	{"poller", report.Storm, "GET /rates", "503 always"},
	{"quota", report.Storm, "GET /settings", "429 once"},
	{"catalog", report.Silent, "GET /catalog", "500 later"},
	{"stock", report.Silent, "GET /items/*", "500 once"},
}

func newShop(t *testing.T) string {
	var mu sync.Mutex
	var notes []string
	mux := http.NewServeMux()
	route := func(pattern string, status int, body func(*http.Request) string) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			text := body(r)
			mu.Unlock()
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, text)
		})
	}
	for pattern, body := range map[string]string{
		"GET /items":        `{"items":[{"name":"anvil","qty":4},{"name":"bellows","qty":12},{"name":"chisel","qty":7}]}`,
		"GET /items/{id}":   `{"name":"anvil","qty":4}`,
		"GET /rates":        `{"rates":{"EUR":0.92,"GBP":0.79,"JPY":151.3}}`,
		"GET /mirror/rates": `{"rates":{"EUR":0.92}}`,
		"GET /me":           `{"login":"smithy"}`,
		"/settings":         `{"limit":250,"theme":"light"}`,
	} {
		route(pattern, http.StatusOK, func(*http.Request) string { return body })
	}
	route("POST /token", http.StatusOK, func(*http.Request) string { return `{"token":"` + rand.Text() + `"}` })
	route("POST /orders", http.StatusCreated, func(*http.Request) string { return `{"id":"ord_` + rand.Text() + `"}` })
	route("GET /catalog", http.StatusOK, func(r *http.Request) string {
		if r.FormValue("page") == "1" {
			return `{"titles":["Iron","Steel"],"next":2}`
		}
		return `{"titles":["Bronze"]}`
	})
	route("POST /notes", http.StatusCreated, func(r *http.Request) string {
		note, _ := io.ReadAll(r.Body)
		notes = append(notes, fmt.Sprintf("%q", note))
		return "{}"
	})
	route("GET /notes", http.StatusOK, func(*http.Request) string { return `{"notes":[` + strings.Join(notes, ",") + `]}` })
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

func (s specimen) command(t *testing.T, goClients string) []string {
	script := filepath.Join("testdata", "corpus", s.name)
	switch filepath.Ext(s.name) {
	case ".py":
		testservers.Need(t, "python3")
		// A version manager's shim costs more than the client does.
		python, err := exec.Command("python3", "-c", "import sys; print(sys.executable, end='')").Output()
		require.NoError(t, err)
		return []string{string(python), "-S", script}
	case ".sh":
		testservers.Need(t, "sh", "curl")
		if s.name == "count.sh" {
			testservers.Need(t, "jq")
		}
		return []string{"sh", script}
	}
	return []string{goClients, s.name}
}

func sweepClient(t *testing.T, command []string, o sweep.Options) []report.Case {
	target, err := sweep.FromCommand(&replayfile.Loader{Env: service.Snapshot()}, []string{"SHOP_URL=" + newShop(t)}, append(command, t.TempDir()), 0)
	require.NoError(t, err)
	supervisor := new(service.Supervisor)
	defer supervisor.Close()
	return sweepTarget(t, supervisor, target, o).Cases
}

func sweepTarget(t *testing.T, supervisor *service.Supervisor, target *sweep.Target, o sweep.Options) *report.Report {
	o.Target, o.Progress, o.Rerun = target, report.Quiet{}, func(...string) string { return "" }
	if o.Failing == nil {
		o.Failing = report.FailingGrades(false)
	}
	o.Lab = script.NewLab(supervisor, 1)
	result, err := sweep.Run(t.Context(), o)
	require.NoError(t, err)
	require.NotEmpty(t, result.Cases)
	return result
}

func (s specimen) findBug(t *testing.T, command []string) {
	o := sweep.Options{Deadline: time.Minute, Jobs: 3, Only: []string{s.call, s.fault}}
	if s.grade == report.Hung {
		o.Deadline = 4 * time.Second
	}
	if s.name == "attente.sh" {
		o.Deadline = 12 * time.Second // for enough of its tries to show a loop
	}
	cases := sweepClient(t, append(command, "bug"), o)
	require.Len(t, cases, 1)
	assert.Equal(t, s.grade, cases[0].Grade(), cases[0].Explain())
	assert.Equal(t, report.Fail, cases[0].Verdict)
}

func (s specimen) clearTwin(t *testing.T, command []string) {
	o := sweep.Options{Deadline: time.Minute, Jobs: 4}
	for _, c := range sweepClient(t, append(command, "twin"), o) {
		assert.Equal(t, report.Pass, c.Verdict, "%s: %s\n%s", c.Name(), c.Grade(), c.Explain())
	}
}

func TestCorpus(t *testing.T) {
	t.Parallel()
	goClients := filepath.Join(t.TempDir(), "clients")
	built, err := exec.Command("go", "build", "-buildvcs=false", "-o", goClients, "./testdata/corpus/go").CombinedOutput()
	require.NoError(t, err, "%s", built)
	// The clients mostly wait, so more run side by side than t.Parallel would allow.
	var running sync.WaitGroup
	slots := make(chan struct{}, 6)
	start := func(name string, test func(*testing.T)) {
		slots <- struct{}{}
		running.Go(func() {
			t.Run(name, test)
			<-slots
		})
	}
	for _, s := range corpus {
		start(s.name+"/twin", func(t *testing.T) { s.clearTwin(t, s.command(t, goClients)) })
		start(s.name+"/bug", func(t *testing.T) { s.findBug(t, s.command(t, goClients)) })
	}
	running.Wait()
}
