package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// The replicas have the arguments and limits of deploy/'s sidecar, on a network with no way out.
const replicatedStack = `
services:
  replica:
    image: IMAGE
    command: ARGS
    environment: {FAULTPROXY_TOKEN: sesame}
    volumes: [".:/faults:ro"]
    read_only: true
    cap_drop: [ALL]
networks:
  default: {internal: true}
`

func TestComposeReplicasAreFoundByDNS(t *testing.T) {
	needDocker(t)
	project := "faultproxy-test-" + strings.ToLower(rand.Text())
	image := buildImage(t, "../..", "--build-arg", "GOLANG_IMAGE")
	sidecar, err := conf.ReadFile("../../deploy/sidecar/sidecar.yaml")
	require.NoError(t, err)
	args := sidecar.Get("spec").Get("template").Get("spec").Get("initContainers").Items[0].Get("args")
	stack := strings.NewReplacer("IMAGE", image, "ARGS", args.JSON()).Replace(replicatedStack)
	dir := guide{"compose.yml": stack, "faultproxy.yaml": "links: {rates: {stub: {GET /: fine}, listen: '0.0.0.0:9001'}}"}.write(t)
	require.NoError(t, errors.Join(os.Chmod(dir, 0o755), os.Chmod(dir+"/faultproxy.yaml", 0o644)))
	compose := func(args ...string) []string {
		command := []string{"docker", "compose"}
		if exec.Command("docker", "compose", "version").Run() != nil {
			command = []string{"docker-compose"}
		}
		out, err := exec.Command(command[0], slices.Concat(command[1:], []string{"-p", project, "-f", dir + "/compose.yml"}, args)...).Output()
		require.NoError(t, err, "compose %s", args)
		return strings.Fields(string(out))
	}
	t.Cleanup(func() { compose("down", "-t", "1") })

	var addrs []string
	client := &http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	await := func(status, replicas int) {
		t.Helper()
		require.Eventually(t, func() bool {
			count := 0
			for _, addr := range addrs {
				if reply, err := client.Get("http://" + addr + ":9001/"); err == nil && reply.Body.Close() == nil && reply.StatusCode == status {
					count++
				}
			}
			return count == replicas
		}, 30*time.Second, 50*time.Millisecond, "%d replicas answer %d", replicas, status)
	}
	scale := func(replicas int) {
		compose("up", "-d", "--no-recreate", "--scale", fmt.Sprint("replica=", replicas))
		addrs = docker(t, append([]string{"inspect", "-f", "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}"}, compose("ps", "-q")...)...)
	}
	inject := func(flags ...string) (caller string) {
		caller = docker(t, append([]string{
			"run", "-d", "--network", project + "_default", "-e", "FAULTPROXY_TOKEN=sesame", image, "inject", "rates", "status=503", "--server", "dns+http://replica:8474",
		}, flags...)...)[0]
		t.Cleanup(func() { docker(t, "rm", "-f", caller) })
		return caller
	}
	scale(5)
	await(http.StatusOK, 5)

	caller := inject("--share", "40%")
	await(http.StatusServiceUnavailable, 2)
	docker(t, "stop", caller)
	assert.Contains(t, strings.Join(docker(t, "logs", caller), " "), "injected {link: rates, status: 503} on 2 of 5 servers")
	await(http.StatusOK, 5)

	caller = inject()
	await(http.StatusServiceUnavailable, 5)
	scale(6)
	await(http.StatusServiceUnavailable, 6)
	docker(t, "kill", caller)
	killed := time.Now()
	await(http.StatusOK, 6)
	assert.Less(t, time.Since(killed), 6*time.Second, "the lease is what is promised")
	t.Log("all were clean after", time.Since(killed))
}
