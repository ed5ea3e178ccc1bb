package scaffold

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/cli"
	"github.com/compose-spec/compose-go/v2/types"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// stack is a user's compose files, with the services that `docker compose up` would start.
type stack struct {
	*types.Project
	// typed has each service's variables as its file has them, with any ${...} still in place.
	typed map[string]map[string]string
	hosts map[string]string // each name that a service answers to
}

// withDefaultOverride adds the file that Compose lays over one with a default name.
func withDefaultOverride(paths []string) []string {
	if len(paths) > 1 || !slices.Contains(cli.DefaultFileNames, filepath.Base(paths[0])) {
		return paths
	}
	for _, name := range cli.DefaultOverrideFileNames {
		if override := filepath.Join(filepath.Dir(paths[0]), name); exists(override) {
			return []string{paths[0], override}
		}
	}
	return paths
}

func readStack(ctx context.Context, paths []string) (*stack, error) {
	s := &stack{typed: map[string]map[string]string{}, hosts: map[string]string{}}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			return nil, fmt.Errorf("%s is a folder; name the compose file", path)
		}
		if _, err := conf.ReadBytes(path); err != nil {
			return nil, err
		}
	}
	options, err := cli.NewProjectOptions(paths, cli.WithName("stack"), cli.WithOsEnv, cli.WithEnvFiles(), cli.WithDotEnv, cli.WithDefaultProfiles())
	if err == nil {
		s.Project, err = options.LoadProject(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", strings.Join(paths, ", "), err)
	}
	if _, taken := s.AllServices()[server]; taken {
		return nil, fmt.Errorf("%s has a service named %s already", paths[0], server)
	}
	for _, name := range s.ServiceNames() {
		for _, host := range otherNames(s.Services[name]) {
			s.hosts[host] = name
		}
	}
	for name := range s.Services {
		s.hosts[name] = name
	}
	delete(s.hosts, "")
	delete(s.hosts, "localhost")
	s.readTypedVariables(ctx, options)
	return s, nil
}

func otherNames(service types.ServiceConfig) []string {
	names := []string{service.ContainerName, service.Hostname}
	for _, network := range service.Networks {
		if network != nil {
			names = append(names, network.Aliases...)
		}
	}
	return names
}

// readTypedVariables finds none in files that cannot be read without their variables. No variable is then rewritten.
func (s *stack) readTypedVariables(ctx context.Context, options *cli.ProjectOptions) {
	_ = cli.WithInterpolation(false)(options) // it only sets a field
	model, _ := options.LoadModel(ctx)
	services, _ := model["services"].(map[string]any)
	for name, service := range services {
		var environment types.MappingWithEquals
		if service, isMap := service.(map[string]any); !isMap || environment.DecodeMapstructure(service["environment"]) != nil {
			continue
		}
		s.typed[name] = environment.ToMapping()
	}
}

// runsOnce reports that another service waits for this one to end.
func (s *stack) runsOnce(name string) bool {
	return slices.ContainsFunc(s.ServiceNames(), func(other string) bool {
		return s.Services[other].DependsOn[name].Condition == types.ServiceConditionCompletedSuccessfully
	})
}

// isOneContainer reports that a topology can take charge of the service.
func (s *stack) isOneContainer(name string) bool {
	service := s.Services[name]
	return service.GetScale() == 1 && !s.runsOnce(name)
}

// sharedNetworks lists those on which one service can reach another.
func (s *stack) sharedNetworks(caller, callee string) (names []string) {
	for name := range s.Services[caller].Networks {
		if _, shared := s.Services[callee].Networks[name]; shared {
			names = append(names, name)
		}
	}
	return names
}
