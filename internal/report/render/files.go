// Package render shows a report in each of its forms.
package render

import (
	"bytes"
	"io"
	"os"
	"path/filepath"

	"github.com/faultproxy/faultproxy/internal/files"
	"github.com/faultproxy/faultproxy/internal/report"
)

var renderers = map[string]func(*report.Report, io.Writer) error{"report.json": (*report.Report).WriteJSON, "junit.xml": WriteJUnit, "report.html": WriteHTML}

// WriteDir writes report.json, junit.xml and report.html: all of them whole, or none.
func WriteDir(r *report.Report, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	contents := map[string][]byte{}
	for name, render := range renderers {
		var content bytes.Buffer
		if err := render(r, &content); err != nil {
			return err
		}
		contents[filepath.Join(dir, name)] = content.Bytes()
	}
	return files.Replace(contents)
}

// RemoveFrom takes an earlier report out of a folder, which works even on a full disk.
func RemoveFrom(dir string) {
	for name := range renderers {
		_ = os.Remove(filepath.Join(dir, name))
	}
}
