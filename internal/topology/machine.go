package topology

import (
	"context"

	"github.com/faultproxy/faultproxy/internal/files"
	"github.com/faultproxy/faultproxy/internal/har"
	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/service"
)

// machine is what an instance takes from the computer. A preview only pretends to.
type machine interface {
	// Build runs a command once for each key, and returns the folder that it was given.
	Build(ctx context.Context, key string, command func(dir string) (service.Command, error)) (dir string, err error)
	freePort(c *Instance) (int, error)
	tempDir(c *Instance) (string, error)
	Fill(ctx context.Context, key string, fill func(dir string) error) (dir string, err error)
}

type thisMachine struct{ *service.Supervisor }

func (thisMachine) freePort(c *Instance) (int, error) {
	port, claim, err := service.ReservePort()
	if err == nil {
		c.cleanups = append(c.cleanups, func() { _ = claim.Close() })
	}
	return port, err
}

func (m thisMachine) tempDir(c *Instance) (string, error) {
	dir, err := m.TempDir("tmp", service.Writable)
	if err == nil {
		c.cleanups = append(c.cleanups, func() { files.RemoveTree(dir) })
	}
	return dir, err
}

type pretendMachine struct{}

func (pretendMachine) Build(_ context.Context, key string, _ func(string) (service.Command, error)) (string, error) {
	return key, nil
}

func (pretendMachine) freePort(*Instance) (int, error) { return 1, nil }

func (pretendMachine) tempDir(*Instance) (string, error) { return "/tmp", nil }

func (pretendMachine) Fill(context.Context, string, func(string) error) (string, error) {
	return "/", nil
}

const pretendAddr = "127.0.0.1:1"

func pretendToOpen(_ string, config hub.Config) (addr, trust string, err error) {
	if config.Stub != nil && config.Stub.Recording != "" {
		_, err = har.Load(string(config.Stub.Recording))
	}
	if config.Protocol().TLS && config.Capture == "" {
		trust = "a preview's"
	}
	return pretendAddr, trust, err
}
