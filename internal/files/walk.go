package files

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Beneath lists the files in a folder and below, apart from hidden folders and node_modules.
// It follows links, and enters each folder once. Given a file, it lists that.
func Beneath(root string) (found []string, err error) {
	entered := map[string]bool{}
	var visit func(path string) error
	visit = func(path string) error {
		info, err := os.Stat(path)
		switch {
		case err != nil && filepath.Ext(path) == "": // it may stand for a folder of replays that was never checked out
			return fmt.Errorf("%s is a link that leads nowhere: %w", path, errors.Unwrap(err))
		case err != nil || !info.IsDir():
			found = append(found, path)
			return nil
		}
		real, err := filepath.EvalSymlinks(path)
		if err == nil {
			real, err = filepath.Abs(real)
		}
		if err != nil || entered[real] {
			return err
		}
		entered[real] = true
		entries, err := os.ReadDir(path)
		for _, entry := range entries {
			if name := entry.Name(); !strings.HasPrefix(name, ".") && name != "node_modules" {
				err = errors.Join(err, visit(filepath.Join(path, name)))
			}
		}
		return err
	}
	err = visit(root)
	return found, err
}
