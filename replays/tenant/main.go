// Tenant is the harness's system under test: a small SaaS tenant that keeps
// workspaces and files, and depends on a control plane and a canvas server.
// docs/harness.md lists its routes and settings.
package main

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"
)

// gitSHA is set at link time: -ldflags "-X main.gitSHA=$GIT_SHA".
var gitSHA = "unknown"

func main() {
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	if err := serve(log); err != nil {
		log.Error("tenant stopped", "error", err)
		os.Exit(1)
	}
}

func serve(log *slog.Logger) error {
	cfg, err := loadConfig(os.Getenv)
	if err != nil {
		return err
	}
	folder, err := openFolder(cfg.dataDir)
	if err != nil {
		return fmt.Errorf("DATA_DIR: %w", err)
	}
	if cfg.bug.wipesOnStart() {
		if err := folder.dropFiles(); err != nil {
			return err
		}
	}
	listener, err := net.Listen("tcp", cfg.addr)
	if err != nil {
		return err
	}
	log.Info("tenant listening", "addr", listener.Addr(), "git_sha", gitSHA)
	server := &http.Server{Handler: newTenant(cfg, folder, log).routes(), ReadHeaderTimeout: 10 * time.Second}
	return server.Serve(listener)
}
