// Tenant is the harness's system under test: a small SaaS tenant that keeps
// workspaces and files, and depends on a control plane and a canvas server.
// docs/harness.md lists its routes and settings.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/redis/go-redis/v9/logging"
)

// gitSHA is set at link time: -ldflags "-X main.gitSHA=$GIT_SHA".
var gitSHA = "unknown"

func main() {
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	logging.Disable() // go-redis would log each failure a second time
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
	store, err := openStore(context.Background(), cfg)
	if err != nil {
		f := storeFailure(err).during("opening the store")
		return fmt.Errorf("%w; %s", f, f.Next)
	}
	if cfg.bug.wipesOnStart() {
		if err := store.DropFiles(context.Background()); err != nil {
			return err
		}
	}
	listener, err := net.Listen("tcp", cfg.addr)
	if err != nil {
		return err
	}
	log.Info("tenant listening", "addr", listener.Addr(), "git_sha", gitSHA)
	server := &http.Server{Handler: newTenant(cfg, store, log).routes(), ReadHeaderTimeout: 10 * time.Second}
	return server.Serve(listener)
}
