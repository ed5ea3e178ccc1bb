package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// A folder is the store at a path: workspaces/ID holds a workspace's record and
// files/ID/NAME its files. Handlers have already checked ids and names.
type folder string

func openFolder(path string) (folder, error) {
	f := folder(path)
	return f, errors.Join(os.MkdirAll(f.path("workspaces"), 0o700), os.MkdirAll(f.path("incoming"), 0o700))
}

func (f folder) path(parts ...string) string {
	return filepath.Join(string(f), filepath.Join(parts...))
}

// write renames a finished file into place, so a kill never leaves half of one.
func (f folder) write(path string, content []byte) error {
	incoming := f.path("incoming", newID())
	if err := os.WriteFile(incoming, content, 0o600); err != nil {
		return err
	}
	return os.Rename(incoming, path)
}

func (f folder) AddWorkspace(_ context.Context, ws workspace) error {
	record, err := json.Marshal(ws)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(f.path("files", ws.ID), 0o700); err != nil {
		return err
	}
	return f.write(f.path("workspaces", ws.ID), record)
}

func (f folder) RemoveWorkspace(_ context.Context, id string) error {
	return errors.Join(os.Remove(f.path("workspaces", id)), os.RemoveAll(f.path("files", id)))
}

func (f folder) DropFiles(context.Context) error {
	files, err := filepath.Glob(f.path("files", "*", "*"))
	for _, file := range files {
		err = errors.Join(err, os.Remove(file))
	}
	return err
}

func (f folder) Workspaces(context.Context) ([]workspace, error) {
	entries, err := os.ReadDir(f.path("workspaces"))
	if err != nil {
		return nil, err
	}
	var all []workspace
	for _, entry := range entries {
		record, err := os.ReadFile(f.path("workspaces", entry.Name()))
		if errors.Is(err, fs.ErrNotExist) {
			continue // removed since the listing
		}
		if err != nil {
			return nil, err
		}
		var ws workspace
		if err := json.Unmarshal(record, &ws); err != nil {
			return nil, fmt.Errorf("workspace %s: %w", entry.Name(), err)
		}
		all = append(all, ws)
	}
	return all, nil
}

func (f folder) requireWorkspace(id string) error {
	_, err := os.Stat(f.path("workspaces", id))
	if errors.Is(err, fs.ErrNotExist) {
		return notFound("workspace", id)
	}
	return err
}

func (f folder) PutFile(_ context.Context, id, name string, content []byte) error {
	if err := f.requireWorkspace(id); err != nil {
		return err
	}
	return f.write(f.path("files", id, name), content)
}

func (f folder) Files(_ context.Context, id string) ([]fileInfo, error) {
	if err := f.requireWorkspace(id); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(f.path("files", id))
	if err != nil {
		return nil, err
	}
	var files []fileInfo
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		files = append(files, fileInfo{Name: info.Name(), Size: info.Size()})
	}
	return files, nil
}

func (f folder) File(_ context.Context, id, name string) ([]byte, error) {
	if err := f.requireWorkspace(id); err != nil {
		return nil, err
	}
	content, err := os.ReadFile(f.path("files", id, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, notFound("file", name)
	}
	return content, err
}
