package topology

import (
	"errors"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/faultproxy/faultproxy/internal/capture"
	"github.com/faultproxy/faultproxy/internal/secret"
	"github.com/faultproxy/faultproxy/internal/service"
)

// Prepare gives the command of a service, or of a run step if name is empty, its whole environment and any capture. It learns its secrets.
func (c *Instance) Prepare(command *service.Command, v Variables, name string) error {
	for name, value := range v.Env {
		secret.Learn(name, value)
	}
	inherit, captured := slices.Concat(c.Topology.Inherit, v.Inherit), c.Topology.Captures()
	command.Env = c.Topology.Env.Clean(inherit, v.Env)
	// A captured program's own CAs are joined with the links'. Any other's are left as they are.
	var own []string
	for _, variable := range trustVariables {
		if path := v.Env[variable]; path != "" && captured {
			if !filepath.IsAbs(path) {
				path = filepath.Join(command.Dir, path)
			}
			own = append(own, path)
		}
	}
	dir, err := c.trustFolder(own)
	if err == nil {
		env := withTrust(dir, command.Env)
		if captured {
			env["PGCHANNELBINDING"] = "disable" // libpq would bind its password to the link's certificate
		}
		for variable, value := range v.Env {
			if _, ours := env[variable]; !ours || !captured && variable != "JAVA_TOOL_OPTIONS" {
				env[variable] = value
			}
		}
		command.Env = c.Topology.Env.Clean(inherit, env)
	} else if !errors.Is(err, errNoTLS) {
		return err
	}
	if c.Capture != nil {
		command.Start = func(cmd *exec.Cmd) error {
			return c.Capture.Start(cmd, capture.Program{Name: name, Roots: rootsIn(dir)})
		}
	}
	return nil
}
