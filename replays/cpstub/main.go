// Cpstub stands in for the control plane in the harness: a registry of
// workspaces, a few /cp routes, and toggles under /__stub.
// docs/harness.md lists its routes and settings.
package main

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"
)

func main() {
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	if err := serve(log); err != nil {
		log.Error("cp-stub stopped", "error", err)
		os.Exit(1)
	}
}

func serve(log *slog.Logger) error {
	registry, err := openRegistry(cmp.Or(os.Getenv("STATE_DIR"), "state"))
	if err != nil {
		return fmt.Errorf("STATE_DIR: %w", err)
	}
	cp := &stub{registry: registry}
	if err := cp.setMode(os.Getenv("CP_STUB_PEERS_MODE")); err != nil {
		return fmt.Errorf("CP_STUB_PEERS_MODE: %w", err)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(os.Getenv("HOST"), "127.0.0.1"), cmp.Or(os.Getenv("PORT"), "9090")))
	if err != nil {
		return err
	}
	log.Info("cp-stub listening", "addr", listener.Addr())
	server := &http.Server{Handler: cp.routes(), ReadHeaderTimeout: 10 * time.Second}
	return server.Serve(listener)
}
