// Package files changes what is on disk so that a failure loses nothing.
package files

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// Replace gives each path its content. All are written out before any takes the place of
// what was there, so a full disk changes none, and a reader never sees half a file.
func Replace(contents map[string][]byte) error {
	var drafts, targets []string
	defer func() {
		for _, draft := range drafts {
			_ = os.Remove(draft)
		}
	}()
	for _, path := range slices.Sorted(maps.Keys(contents)) {
		resolved, _ := filepath.EvalSymlinks(path) // so that a link stays one
		target := cmp.Or(resolved, path)
		draft := filepath.Join(filepath.Dir(target), ".faultproxy-"+rand.Text()[:10])
		drafts, targets = append(drafts, draft), append(targets, target)
		if err := writeDraft(draft, target, contents[path]); err != nil {
			if cause, ok := errors.AsType[*fs.PathError](err); ok {
				err = cause.Err
			}
			return fmt.Errorf("cannot write %s: %w", path, err)
		}
	}
	for i, draft := range drafts {
		if err := os.Rename(draft, targets[i]); err != nil {
			return err
		}
	}
	return nil
}

func writeDraft(draft, target string, content []byte) error {
	old, missing := os.Stat(target)
	if missing == nil && !old.Mode().IsRegular() {
		return errors.New("it is not a file")
	}
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	if missing == nil {
		_ = file.Chmod(old.Mode().Perm()) // some file systems have no modes
	}
	_, err = file.Write(content)
	return cmp.Or(err, file.Sync(), file.Close())
}

// RemoveTree is os.RemoveAll that also takes folders which were made read-only, as Go's module cache is.
func RemoveTree(dir string) {
	if os.RemoveAll(dir) == nil {
		return
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(dir)
}
