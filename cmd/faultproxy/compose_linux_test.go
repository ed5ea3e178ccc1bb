package main

import (
	"bytes"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/testservers"
)

// The guide's shop and rates are both nginx. The shop has a bug: a 404 becomes an empty list.
const shopDockerfile = `
ARG BASE
FROM $BASE
ARG LOCATION
RUN echo "events {} http { access_log /dev/stdout; server { listen 80; location / { $LOCATION } location @none { return 200 '[]'; } } }" >/site.conf
STOPSIGNAL SIGTERM
CMD sed "s|RATES_URL|$RATES_URL|" /site.conf >/tmp/site.conf && exec nginx -c /tmp/site.conf -g "daemon off;"
`

var shopLocations = map[string]string{
	"shop":  `proxy_pass RATES_URL; proxy_read_timeout 1s; proxy_intercept_errors on; error_page 404 = @none;`,
	"rates": `default_type application/json; return 200 '["EUR"]';`,
}

func docker(t require.TestingT, args ...string) []string {
	var stderr bytes.Buffer
	cmd := exec.Command("docker", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "docker %s: %s%s", args, out, &stderr)
	return strings.Fields(string(out))
}

// guide is the files of docs/compose.md, with images that exist.
type guide map[string]string

func needDocker(t *testing.T) {
	testservers.Need(t, "docker")
	if exec.Command("docker", "ps").Run() != nil {
		testservers.Lacks(t, "a running Docker engine")
	}
	if os.Getenv("GOLANG_IMAGE") == "" || os.Getenv("NGINX_IMAGE") == "" {
		testservers.Lacks(t, `GOLANG_IMAGE and NGINX_IMAGE, as from eval "$(.ci/stand-ins)"`)
	}
}

func buildImage(t *testing.T, context string, args ...string) (tag string) {
	tag = "faultproxy-test-" + strings.ToLower(rand.Text())
	docker(t, append([]string{"build", "--force-rm", "--quiet", "--tag", tag, context}, args...)...)
	t.Cleanup(func() { docker(t, "rmi", tag) })
	return tag
}

func followGuide(t *testing.T) guide {
	needDocker(t)
	text, err := os.ReadFile("../../docs/compose.md")
	require.NoError(t, err)
	doc := string(text)
	build := func(name, context string, args ...string) {
		doc = strings.ReplaceAll(doc, "image: "+name+"\n", "image: "+buildImage(t, context, args...)+"\n")
	}
	context := guide{"Dockerfile": shopDockerfile}.write(t)
	for name, location := range shopLocations {
		build("your-"+name, context, "--build-arg", "BASE="+os.Getenv("NGINX_IMAGE"), "--build-arg", "LOCATION="+location)
	}
	build("faultproxy", "../..", "--build-arg", "GOLANG_IMAGE")
	files := guide{}
	for _, block := range regexp.MustCompile("(?s)```yaml\n *# (\\S+)\n(.*?) *```").FindAllStringSubmatch(doc, -1) {
		files[block[1]] = block[2]
	}
	require.Len(t, files, 4)
	return files
}

func (g guide) write(t *testing.T) string {
	dir := t.TempDir()
	for name, text := range g {
		writeIn(t, dir, name, text)
	}
	return dir
}

func writeIn(t *testing.T, dir, name, text string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
}

func faultproxyIn(t *testing.T, dir string, args ...string) (*exec.Cmd, *bytes.Buffer) {
	cmd, out := exec.CommandContext(t.Context(), "faultproxy", args...), new(bytes.Buffer)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, append(os.Environ(), "GITHUB_ACTIONS=", "GITHUB_STEP_SUMMARY="), out, out
	require.NoError(t, cmd.Start())
	return cmd, out
}

func exitsIn(t *testing.T, dir string, exit int, args ...string) string {
	cmd, out := faultproxyIn(t, dir, args...)
	_ = cmd.Wait()
	assert.Equal(t, exit, cmd.ProcessState.ExitCode(), out.String())
	return out.String()
}

const containerOutages = `
x-dead: &dead {http: "GET ${shop.url}/prices", expect: {status: 502}}
x-back: &back {http: "GET ${shop.url}/prices", eventually: 20s, expect: {status: 200}}
steps:
  - stop: rates
  - *dead
  - start: rates
  - *back
  - pause: rates
  - {http: "GET ${shop.url}/prices", expect: {status: 504}}
  - resume: rates
  - *back
  - http: GET ${shop.url}/after-a-restart
    expect: {logs: {rates: {contains: after-a-restart}}}
`

// The run pauses a container, and waits for the test to give it an exit code.
const heldRun = `
steps:
  - pause: rates
  - run: [sh, -c, 'touch ../held; until [ -s ../exit ]; do sleep 0.05; done; exit $(cat ../exit)']
    timeout: 2m
    expect: {exit: 0}
`

func TestComposeGuide(t *testing.T) {
	files := followGuide(t)

	t.Run("run", func(t *testing.T) {
		t.Parallel()
		dir := files.write(t)
		writeIn(t, dir, "faults/outages.yaml", containerOutages)
		exitsIn(t, dir, 0, "check", ".")
		assert.Contains(t, exitsIn(t, dir, 0, "run", "faults"), "2 passed")
	})
	t.Run("sweep", func(t *testing.T) {
		t.Parallel()
		out := exitsIn(t, files.write(t), 1, "sweep", "faults/prices.yaml", "--only", "404")
		assert.Regexp(t, `SILENT to-rates GET /prices\n`, out)
	})
	t.Run("a service with a profile is started", func(t *testing.T) {
		t.Parallel()
		dir := files.write(t)
		writeIn(t, dir, "compose.yml", files["compose.yml"]+"    profiles: [backend]\n")
		exitsIn(t, dir, 0, "run", "faults")
	})
	t.Run("mistakes", func(t *testing.T) {
		t.Parallel()
		for want, change := range map[string][3]string{
			`unknown service "shops"; did you mean "shop"`: {"faults/faultproxy.yaml", "rates: {port: 80}", "rates: {port: 80}\n     shops: {}"},
			"have no service faultproxy":                   {"faults/faultproxy.yaml", ", ../compose.faults.yml", ""},
			"do not build it":                              {"faults/faultproxy.yaml", "shop: {", "shop: {build_args: {A: b}, "},
			"/faults/absent.yaml":                          {"compose.faults.yml", "/faults/faultproxy.yaml", "/faults/absent.yaml"},
		} {
			dir := files.write(t)
			writeIn(t, dir, change[0], strings.Replace(files[change[0]], change[1], change[2], 1))
			assert.Contains(t, exitsIn(t, dir, 2, "run", "faults"), want)
		}
	})
	for name, c := range map[string]ending{
		"pass": {stepExit: "0"}, "failure": {stepExit: "1", exit: 1},
		"Ctrl-C": {signal: syscall.SIGINT, exit: 2}, "Ctrl-C while booting": {signal: syscall.SIGINT, early: true, exit: 2},
		"SIGKILL": {signal: syscall.SIGKILL, exit: -1}, "SIGKILL while booting": {signal: syscall.SIGKILL, early: true, exit: -1},
	} {
		t.Run("nothing is left after "+name, func(t *testing.T) {
			t.Parallel()
			c.leavesNothing(t, files.write(t))
		})
	}
}

type ending struct {
	stepExit string
	signal   syscall.Signal
	early    bool
	exit     int
}

// leavesNothing also gives the stack a volume and an image under names that its owner already uses.
func (c ending) leavesNothing(t *testing.T, dir string) {
	theirs := "faultproxy-test-" + strings.ToLower(rand.Text())
	docker(t, "volume", "create", theirs)
	t.Cleanup(func() { docker(t, "volume", "rm", theirs) }) // fails if the run removed it
	writeIn(t, dir, "extra/Dockerfile", "FROM "+os.Getenv("NGINX_IMAGE")+"\nLABEL test="+theirs)
	writeIn(t, dir, "extra.yml", `{version: "3.8", volumes: {data: {name: `+theirs+`}}, services: {extra: {build: extra, image: `+theirs+`, command: sleep 600, volumes: ["data:/data"]}}}`)
	writeIn(t, dir, "faults/held.yaml", "extends: faultproxy.yaml\ncompose: [../compose.yml, ../compose.faults.yml, ../extra.yml]"+heldRun)
	cmd, out := faultproxyIn(t, dir, "run", "faults/held.yaml")
	var project string
	for deadline := time.Now().Add(2 * time.Minute); project == ""; time.Sleep(100 * time.Millisecond) {
		if !alive(strconv.Itoa(cmd.Process.Pid)) || time.Now().After(deadline) {
			_ = cmd.Process.Signal(syscall.SIGINT)
			t.Fatalf("the stack did not come up (%v):\n%s", cmd.Wait(), out)
		}
		if _, err := os.Stat(filepath.Join(dir, "held")); err != nil && !c.early {
			continue
		}
		if projects := docker(t, "ps", "--all", "--filter", "label=com.docker.compose.project.working_dir="+dir, "--format", `{{.Label "com.docker.compose.project"}}`); len(projects) > 0 {
			project = projects[0]
		}
	}
	owned := func(t require.TestingT) (found map[string][]string) {
		label := "--filter=label=com.docker.compose.project=" + project
		return map[string][]string{
			"containers": docker(t, "ps", "-aq", label), "networks": docker(t, "network", "ls", "-q", label),
			"volumes": docker(t, "volume", "ls", "-q", label), "images": docker(t, "images", "-q", project+"*"),
		}
	}
	for kind, ids := range owned(t) {
		assert.NotEmpty(t, ids, kind)
	}
	writeIn(t, dir, "exit", c.stepExit)
	if c.signal != 0 {
		require.NoError(t, cmd.Process.Signal(c.signal))
	}
	_ = cmd.Wait()
	assert.Equal(t, c.exit, cmd.ProcessState.ExitCode(), out.String())
	gone := func(t require.TestingT) {
		for kind, ids := range owned(t) {
			assert.Empty(t, ids, kind)
		}
	}
	if c.signal == syscall.SIGKILL { // the watchdog does it afterwards
		assert.EventuallyWithT(t, func(t *assert.CollectT) { gone(t) }, time.Minute, 500*time.Millisecond)
	} else {
		gone(t)
	}
	assert.Empty(t, docker(t, "images", "-q", theirs))
}
