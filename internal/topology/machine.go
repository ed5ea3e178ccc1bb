package topology

import (
	"context"
	"os"
	"path/filepath"

	"github.com/faultproxy/faultproxy/internal/files"
	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/service"
)

// machine is what an instance takes from the computer. A preview only pretends to.
type machine interface {
	// Build runs a command once for each key, and returns the folder that it was given.
	Build(ctx context.Context, key string, command func(dir string) (service.Command, error)) (dir string, err error)
	freePort(c *Instance) (int, error)
	tempDir(c *Instance) (string, error)
	writeCA(bundle func() []byte) (path string, err error)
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

func (m thisMachine) writeCA(bundle func() []byte) (string, error) {
	dir, err := m.TempDir("ca", service.Readable)
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "ca.pem")
	return path, os.WriteFile(path, bundle(), 0o644)
}

type pretendMachine struct{}

func (pretendMachine) Build(_ context.Context, key string, _ func(string) (service.Command, error)) (string, error) {
	return key, nil
}

func (pretendMachine) freePort(*Instance) (int, error) { return 1, nil }

func (pretendMachine) tempDir(*Instance) (string, error) { return "/tmp", nil }

func (pretendMachine) writeCA(func() []byte) (string, error) { return "/ca.pem", nil }

const pretendAddr = "127.0.0.1:1"

func pretendToOpen(_ string, config hub.Config) (addr, trust string, err error) {
	if config.Protocol().TLS {
		trust = "a preview's"
	}
	return pretendAddr, trust, nil
}
