package faulttest_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/faulttest"
	"github.com/faultproxy/faultproxy/internal/testservers"
)

func TestACommandIsFaultedAsItIs(t *testing.T) {
	testservers.Need(t, "curl")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "beta") }))
	defer server.Close()

	cmd := faulttest.Command(t, "curl", "-fs", "--retry", "1", server.URL+"/peers")
	cmd.Inject(t, "localhost", faulttest.Status(503).First(1))
	out, err := cmd.Output()
	require.NoError(t, err)
	assert.Equal(t, "beta", string(out))

	var statuses string
	for _, call := range cmd.Calls(server.Listener.Addr().String(), "GET /peers") {
		statuses += fmt.Sprint(" ", call.Status)
	}
	assert.Equal(t, " 503 200", statuses)
	assert.Empty(t, cmd.Calls("api.example.com", ""))
}
