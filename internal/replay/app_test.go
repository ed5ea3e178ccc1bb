//go:build unix

package replay

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/replayfile"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/script"
	"github.com/faultproxy/faultproxy/internal/service"
)

// appTopology runs this test binary as the service app, behind the link edge.
const appTopology = `services:
  app:
    run: [%q, -test.run=^TestBeTheApp$]
    env: {APP_ADDR: "${app.addr}", APP_DIR: "${tmp}"}
    ready: GET /pid
links:
  edge: {upstream: "${app.url}"}
`

func TestBeTheApp(t *testing.T) {
	if os.Getenv("APP_ADDR") == "" {
		t.Skip("this is a service for other tests")
	}
	poison := filepath.Join(os.Getenv("APP_DIR"), "poison")
	require.NoFileExists(t, poison, "cannot read my state")
	var count atomic.Int64
	routes := http.NewServeMux()
	routes.HandleFunc("/pid", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, os.Getpid()) })
	routes.HandleFunc("/count", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, count.Add(1)) })
	routes.HandleFunc("/poison", func(http.ResponseWriter, *http.Request) { _ = os.WriteFile(poison, nil, 0o600) })
	routes.HandleFunc("/crash", func(http.ResponseWriter, *http.Request) {
		fmt.Println("out of memory")
		os.Exit(3)
	})
	routes.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Encoding", r.URL.Query().Get("encoding"))
		_, _ = w.Write(body)
	})
	routes.HandleFunc("/parts", describeParts)
	routes.HandleFunc("/zeros/{size}", sendZeros)
	require.NoError(t, (&http.Server{Addr: os.Getenv("APP_ADDR"), Handler: routes, ReadHeaderTimeout: time.Minute}).ListenAndServe())
}

func describeParts(w http.ResponseWriter, r *http.Request) {
	parts, err := r.MultipartReader()
	for err == nil {
		part, end := parts.NextPart()
		err = end
		if err == nil {
			content, _ := io.ReadAll(part)
			fmt.Fprintf(w, "%s|%s|%s|%q\n", part.FormName(), part.FileName(), part.Header.Get("Content-Type"), content)
		}
	}
}

func sendZeros(w http.ResponseWriter, r *http.Request) {
	size, _ := strconv.Atoi(r.PathValue("size"))
	if !r.URL.Query().Has("gzip") {
		_, _ = w.Write(make([]byte, size))
		return
	}
	w.Header().Set("Content-Encoding", "gzip")
	zip, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
	_, _ = zip.Write(make([]byte, size))
	_ = zip.Close()
}

// playOnApp runs a replay's cases in turn, in a folder that also holds note.txt.
func playOnApp(t *testing.T, replay string) []report.Case {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "note.txt"), []byte("a\r\n\x00"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "r.yaml"), []byte(fmt.Sprintf(appTopology, self)+replay), 0o600))
	replays, err := (&replayfile.Loader{Env: service.Snapshot()}).Load([]string{dir})
	require.NoError(t, err)
	runner := Runner{Lab: script.NewLab(new(service.Supervisor), 1), Progress: report.Quiet{}}
	defer runner.Supervisor.Close()
	result, err := runner.Run(t.Context(), replays[0].Cases)
	require.NoError(t, err)
	require.Len(t, result.Cases, len(replays[0].Cases))
	return result.Cases
}

// requireVerdict also wants each of says among the case's problems.
func requireVerdict(t *testing.T, want report.Verdict, c report.Case, says ...string) {
	t.Helper()
	require.Equal(t, want, c.Verdict, "%s: %v", c.Case, c.Problems)
	for _, text := range says {
		require.Contains(t, fmt.Sprint(c.Problems), text, c.Case)
	}
}
