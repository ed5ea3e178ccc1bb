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

	"github.com/faultproxy/faultproxy/internal/conf"
)

// Stack is a compose project under a name of its own, so that it touches no other.
type Stack struct {
	// Model is the compose files as Compose reads them: merged, and with their variables put in.
	Model *conf.Node

	supervisor *Supervisor
	project    string
	compose    []string // the command, with the project and its files
	env        []string
	started    bool
}

// NewStack reads a project without starting it. env is that of the compose command.
func (s *Supervisor) NewStack(ctx context.Context, files, env []string) (*Stack, error) {
	stack := &Stack{supervisor: s, project: "faultproxy-" + strings.ToLower(rand.Text()[:10]), env: env}
	var errs []error
	for _, compose := range [][]string{{"docker", "compose"}, {"docker-compose"}} {
		_, err := stack.run(ctx, append(compose, "version")...)
		errs = append(errs, err)
		if err == nil {
			stack.compose = append(compose, "--project-name", stack.project)
			break
		}
	}
	if stack.compose == nil {
		return nil, fmt.Errorf("this topology needs docker compose or docker-compose, and neither runs:\n%w", errors.Join(errs...))
	}
	if _, err := stack.run(ctx, "docker", "ps", "--quiet", "--latest"); err != nil {
		return nil, fmt.Errorf("this topology needs a running Docker engine: %w", err)
	}
	for _, file := range files {
		stack.compose = append(stack.compose, "--file", file)
	}
	if err := stack.enableProfiles(ctx); err != nil {
		return nil, err
	}
	model, err := stack.runCompose(ctx, "config")
	if err == nil {
		stack.Model, err = conf.Parse("the output of compose config", []byte(model))
	}
	return stack, err
}

// enableProfiles turns on every profile, unless some have been chosen.
func (s *Stack) enableProfiles(ctx context.Context) error {
	const choice = "COMPOSE_PROFILES="
	if slices.ContainsFunc(s.env, func(pair string) bool { return strings.HasPrefix(pair, choice) }) {
		return nil
	}
	all, err := s.runCompose(ctx, "config", "--profiles")
	s.env = append(slices.Clip(s.env), choice+strings.Join(strings.Fields(all), ","))
	return err
}

func (s *Stack) run(ctx context.Context, args ...string) (string, error) {
	out, err := s.supervisor.Output(ctx, Command{Args: args, Env: s.env})
	return strings.TrimSpace(out), err
}

// runCompose leaves the long command line out of its error.
func (s *Stack) runCompose(ctx context.Context, args ...string) (string, error) {
	result, err := s.supervisor.Run(ctx, Command{Args: slices.Concat(s.compose, args), Env: s.env})
	if err == nil && result.Exit.Code != 0 {
		err = fmt.Errorf("compose %s failed (%s)%s", args[0], result.Exit, LastLines(result.Stdout.String()+result.Stderr.String()))
	}
	return result.Stdout.String(), err
}

// Up builds the images and starts every service of the files, with the overrides laid over them.
func (s *Stack) Up(ctx context.Context, overrides map[string]Override) error {
	dir, err := s.supervisor.TempDir("compose", Private)
	if err != nil {
		return err
	}
	file := filepath.Join(dir, "compose.json")
	if err := os.WriteFile(file, []byte(ownModel(s.project, s.Model, overrides).JSON()), 0o600); err != nil {
		return err
	}
	given := slices.Index(s.compose, "--file")
	s.compose, s.started = append(s.compose[:given], "--project-directory", filepath.Dir(s.compose[given+1]), "--file", file), true
	s.supervisor.watchdog.watchProject(s.project)
	for _, args := range [][]string{{"build", "--force-rm"}, {"up", "--detach"}} {
		if _, err := s.runCompose(ctx, args...); err != nil {
			return errors.Join(s.Casualties(ctx), err)
		}
	}
	return nil
}

// MissingImage returns the name of a service's image, if the stack does not build it and the engine lacks it.
func (s *Stack) MissingImage(ctx context.Context, name string) string {
	service := s.Model.Get("services").Get(name)
	if image := service.Get("image"); image != nil && service.Get("build") == nil {
		if _, err := s.run(ctx, "docker", "image", "inspect", image.Text); err != nil && ctx.Err() == nil {
			return image.Text
		}
	}
	return ""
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

// Down removes the project's containers, networks and volumes. Its images speed up the run's next
// stack, so they are left to the watchdog, which also removes whatever this misses.
func (s *Stack) Down() {
	if !s.started { // in the user's own files, a fixed name could be that of someone's own volume
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	_, _ = s.runCompose(ctx, "down", "--volumes", "--remove-orphans", "--timeout", "0")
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
