package service

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Override changes one service of a compose file.
type Override struct {
	Environment map[string]*string `json:"environment,omitempty"` // nil unsets
	Build       *BuildOverride     `json:"build,omitempty"`
}

// BuildOverride changes how a service's image is built.
type BuildOverride struct {
	Args map[string]string `json:"args"`
}

// Stack is a compose project under a name of its own, so that it touches no other.
type Stack struct {
	supervisor *Supervisor
	project    string
	compose    []string // the command, with the project and its files
	env        []string
}

// NewStack prepares a project without starting it. env is that of the compose command.
func (s *Supervisor) NewStack(ctx context.Context, files, env []string, overrides map[string]Override) (*Stack, error) {
	stack := &Stack{supervisor: s, project: "faultproxy-" + strings.ToLower(rand.Text()[:10]), env: env}
	var errs []error
	for _, compose := range [][]string{{"docker", "compose"}, {"docker-compose"}} {
		_, err := stack.run(ctx, append(compose, "version")...)
		if errs = append(errs, err); err == nil {
			stack.compose = append(compose, "--project-name", stack.project)
			break
		}
	}
	if stack.compose == nil {
		return nil, fmt.Errorf("this topology needs docker compose or docker-compose, and neither runs:\n%w", errors.Join(errs...))
	}
	dir, err := s.TempDir("compose")
	if err != nil {
		return nil, err
	}
	text, _ := json.Marshal(map[string]map[string]Override{"services": overrides}) // strings always encode
	override := filepath.Join(dir, "override.json")
	for _, file := range append(slices.Clip(files), override) {
		stack.compose = append(stack.compose, "--file", file)
	}
	s.watchdog.watchProject(stack.project)
	return stack, os.WriteFile(override, []byte(strings.ReplaceAll(string(text), "$", "$$")), 0o600)
}

func (s *Stack) run(ctx context.Context, args ...string) (string, error) {
	out, err := s.supervisor.Output(ctx, Command{Args: args, Env: s.env})
	return strings.TrimSpace(out), err
}

// Up builds the images and starts every service of the files.
func (s *Stack) Up(ctx context.Context) error {
	for _, args := range [][]string{{"build", "--force-rm"}, {"up", "--detach"}} {
		if _, err := s.run(ctx, slices.Concat(s.compose, args)...); err != nil {
			return errors.Join(s.Casualties(ctx), err)
		}
	}
	return nil
}

func (s *Stack) containers(ctx context.Context, filters ...string) ([]string, error) {
	args := []string{"docker", "ps", "--all", "--quiet", "--filter", "label=com.docker.compose.project=" + s.project}
	for _, filter := range filters {
		args = append(args, "--filter", filter)
	}
	out, err := s.run(ctx, args...)
	return strings.Fields(out), err
}

// Casualties gives the last words of each container that has ended badly or is unhealthy, which compose does not.
func (s *Stack) Casualties(ctx context.Context) (err error) {
	ids, _ := s.containers(ctx)
	for _, id := range ids {
		if state, _ := s.inspect(ctx, id); state.State.ExitCode != 0 || state.State.Health.Status == "unhealthy" {
			logs, _ := s.supervisor.Run(ctx, Command{Args: []string{"docker", "logs", "--tail", "20", id}, Env: s.env})
			err = errors.Join(err, fmt.Errorf("service %s did not start (%s, exit %d)%s", state.Config.Labels["com.docker.compose.service"],
				state.State.Status, state.State.ExitCode, LastLines(logs.Stdout.String()+logs.Stderr.String())))
		}
	}
	return err
}

// Down removes the project's containers, networks, volumes and own images.
func (s *Stack) Down() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	// Whatever this misses, the watchdog removes when the run ends.
	_, _ = s.run(ctx, slices.Concat(s.compose, []string{"down", "--volumes", "--remove-orphans", "--rmi", "local", "--timeout", "0"})...)
}

// inspection is the part of `docker inspect` that is read here.
type inspection struct {
	State struct {
		Status        string
		Pid, ExitCode int
		StartedAt     string
		Health        struct{ Status string }
	}
	Config          struct{ Labels map[string]string }
	NetworkSettings struct {
		Ports map[string][]struct{ HostIP, HostPort string }
	}
}

func (s *Stack) inspect(ctx context.Context, id string) (found inspection, err error) {
	out, err := s.run(ctx, "docker", "inspect", "--format", "{{json .}}", id)
	if err == nil {
		err = json.Unmarshal([]byte(out), &found)
	}
	return found, err
}

func (s *Stack) find(ctx context.Context, name string) (string, error) {
	ids, err := s.containers(ctx, "label=com.docker.compose.service="+name)
	if err == nil && len(ids) != 1 {
		err = fmt.Errorf("the compose file must give service %s one container, and it has %d", name, len(ids))
	}
	if err != nil {
		return "", err
	}
	return ids[0], nil
}

// Published maps the ports of a service's container to their addresses on this machine.
func (s *Stack) Published(ctx context.Context, name string) (map[string]string, error) {
	id, err := s.find(ctx, name)
	if err != nil {
		return nil, err
	}
	found, err := s.inspect(ctx, id)
	published := map[string]string{}
	for port, bindings := range found.NetworkSettings.Ports {
		if port, isTCP := strings.CutSuffix(port, "/tcp"); isTCP && len(bindings) > 0 {
			published[port] = net.JoinHostPort(bindings[0].HostIP, bindings[0].HostPort)
		}
	}
	return published, err
}
