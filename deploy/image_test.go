package deploy

import (
	"crypto/rand"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	toxiclient "github.com/Shopify/toxiproxy/v2/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/testcontainers/testcontainers-go"
	tcexec "github.com/testcontainers/testcontainers-go/exec"
	"github.com/testcontainers/testcontainers-go/modules/toxiproxy"
	"github.com/testcontainers/testcontainers-go/wait"
)

func buildImage(t *testing.T, args ...string) string {
	if os.Getenv("GOLANG_IMAGE") == "" {
		require.Empty(t, os.Getenv("FAULTPROXY_NO_SKIP"), "GOLANG_IMAGE is not set")
		t.Skip(`it needs a Docker engine and GOLANG_IMAGE, as from eval "$(.ci/stand-ins)"`)
	}
	t.Setenv("TESTCONTAINERS_RYUK_DISABLED", "true")      // its image would have to be pulled
	t.Setenv("TESTCONTAINERS_HOST_OVERRIDE", "127.0.0.1") // it would otherwise guess, and may pick a gateway
	tag := "faultproxy-test-" + strings.ToLower(rand.Text())
	out, err := exec.Command("docker", append([]string{"build", "--force-rm", "--quiet", "--build-arg", "GOLANG_IMAGE", "--tag", tag, ".."}, args...)...).CombinedOutput()
	require.NoError(t, err, "%s", out)
	t.Cleanup(func() { assert.NoError(t, exec.Command("docker", "rmi", "--no-prune", tag).Run()) })
	return tag
}

func start(t *testing.T, image string, options ...testcontainers.ContainerCustomizer) (container *toxiproxy.Container, api string) {
	container, err := toxiproxy.Run(t.Context(), image, options...)
	testcontainers.CleanupContainer(t, container)
	require.NoError(t, err)
	api, err = container.URI(t.Context())
	require.NoError(t, err)
	return container, api
}

func statusOf(t *testing.T, url string, change func(*http.Request)) int {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	request.Close = true
	if change != nil {
		change(request)
	}
	reply, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	require.NoError(t, reply.Body.Close())
	return reply.StatusCode
}

func text(t *testing.T, from io.Reader) string {
	data, err := io.ReadAll(from)
	require.NoError(t, err)
	return string(data)
}

func runInside(t *testing.T, container testcontainers.Container, args ...string) string {
	exit, output, err := container.Exec(t.Context(), args, tcexec.Multiplexed())
	require.NoError(t, err)
	printed := text(t, output)
	assert.Zero(t, exit, printed)
	return printed
}

func logsOf(t *testing.T, container testcontainers.Container) string {
	logs, err := container.Logs(t.Context())
	require.NoError(t, err)
	defer logs.Close()
	return text(t, logs)
}

func TestImageStandsInForToxiproxy(t *testing.T) {
	image := buildImage(t, "--target", "toxiproxy")
	announced := testcontainers.WithWaitStrategy(wait.ForLog("Starting Toxiproxy HTTP server"))

	t.Run("a proxy from the module's config takes toxics", func(t *testing.T) {
		container, api := start(t, image, toxiproxy.WithProxy("own-api", "127.0.0.1:8474"))
		host, port, err := container.ProxiedEndpoint(8666)
		require.NoError(t, err)
		proxy, err := toxiclient.NewClient(api).Proxy("own-api")
		require.NoError(t, err)
		_, err = proxy.AddToxic("slow", "latency", "downstream", 1, toxiclient.Attributes{"latency": 300})
		require.NoError(t, err)

		began := time.Now()
		assert.Equal(t, http.StatusOK, statusOf(t, "http://"+host+":"+port+"/version", nil))
		assert.GreaterOrEqual(t, time.Since(began), 300*time.Millisecond)
		assert.Contains(t, runInside(t, container, "/toxiproxy-cli", "inspect", "own-api"), "latency=300")
		assert.Contains(t, runInside(t, container, "/faultproxy", "status"), "own-api")
	})
	t.Run("the default command needs no token, says so, and keeps the guards", func(t *testing.T) {
		container, api := start(t, image, announced)
		assert.Contains(t, logsOf(t, container), "No token is needed")
		assert.Equal(t, http.StatusOK, statusOf(t, api+"/proxies", nil))
		assert.Equal(t, http.StatusForbidden, statusOf(t, api+"/proxies", func(r *http.Request) { r.Host = "rebound.example.com" }))
		assert.Equal(t, http.StatusForbidden, statusOf(t, api+"/proxies", func(r *http.Request) { r.Header.Set("Origin", "https://other.example.com") }))
	})
	t.Run("a token is honoured", func(t *testing.T) {
		container, api := start(t, image, announced, testcontainers.WithEnv(map[string]string{"FAULTPROXY_TOKEN": "open-sesame"}))
		assert.NotContains(t, logsOf(t, container), "No token is needed")
		assert.Equal(t, http.StatusUnauthorized, statusOf(t, api+"/proxies", nil))
		assert.Equal(t, http.StatusOK, statusOf(t, api+"/proxies", func(r *http.Request) { r.SetBasicAuth("any", "open-sesame") }))
	})
}

func TestImageFailsClosedByDefault(t *testing.T) {
	container, err := testcontainers.Run(t.Context(), buildImage(t), testcontainers.WithWaitStrategy(wait.ForExit().WithExitTimeout(time.Minute)))
	testcontainers.CleanupContainer(t, container)
	require.NoError(t, err)
	state, err := container.State(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 2, state.ExitCode)
	assert.Contains(t, logsOf(t, container), "set FAULTPROXY_TOKEN")
}
