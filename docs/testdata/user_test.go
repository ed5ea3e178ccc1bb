// Package user holds what the Go examples take for granted. They are added below.
package user

import (
	"bufio"
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/faulttest"
)

var (
	server = httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	reply  *http.Response
	err    error
)

type client string

func newClient(url string) client { return client(url) }

// Create tries twice.
func (c client) Create(context.Context, string) (err error) {
	for range 2 {
		_, err = http.Post(string(c)+"/workspaces", "text/plain", nil)
		if err == nil {
			break
		}
	}
	return err
}

func fixtures(t *testing.T) (*faulttest.Link, *faulttest.Topology) {
	return faulttest.NewLink(t, server.URL), faulttest.Start(t, "faultproxy.yaml")
}

// exercise makes the calls that a fragment leaves to its reader, so that its faults fire.
func exercise(t *testing.T, _ *faulttest.Link, top *faulttest.Topology, reply *http.Response, err error) {
	require.NoError(t, err)
	if reply != nil {
		assert.Equal(t, http.StatusServiceUnavailable, reply.StatusCode)
	}
	_, _ = http.Get(top.URL("edge"))
}

func runningServer(t *testing.T) string {
	cmd := exec.Command("faultproxy", "serve", "-port", "0", "-config", "faultproxy.yaml")
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Signal(os.Interrupt); _ = cmd.Wait() })
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if strings.Contains(lines.Text(), "serving on") {
			return regexp.MustCompile(`http://[\d.:]+`).FindString(lines.Text())
		}
	}
	return "no address was printed"
}
