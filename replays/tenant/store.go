package main

import (
	"context"
	"errors"
	"net/http"
)

// A store keeps workspaces and their files. It returns a *failure for whatever
// it can explain itself, such as notFound for a missing workspace or file.
type store interface {
	AddWorkspace(ctx context.Context, ws workspace) error
	RemoveWorkspace(ctx context.Context, id string) error
	Workspaces(ctx context.Context) ([]workspace, error)
	PutFile(ctx context.Context, id, name string, content []byte) error
	Files(ctx context.Context, id string) ([]fileInfo, error)
	File(ctx context.Context, id, name string) ([]byte, error)
	// DropFiles removes every stored file, and keeps the workspaces.
	DropFiles(ctx context.Context) error
}

func openStore(ctx context.Context, cfg config) (store, error) {
	if cfg.database != nil {
		return openPostgres(ctx, cfg)
	}
	return openFolder(cfg.dataDir)
}

type fileInfo struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
}

func storeFailure(err error) *failure {
	if f, explained := errors.AsType[*failure](err); explained {
		return f
	}
	return storage.failure("storage_error", "gave an error: "+err.Error(), "check the disk behind "+storage.setting).
		withStatus(http.StatusServiceUnavailable)
}
