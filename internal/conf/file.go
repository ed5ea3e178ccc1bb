package conf

import (
	"io"
	"os"
	"path/filepath"
)

// FilePath is a path that is relative to the file that names it.
type FilePath string

// DecodeNode implements Decodable.
func (p *FilePath) DecodeNode(d Decoder, n *Node) error {
	path, err := d.Text(n)
	*p = n.Pos.Near(path)
	return err
}

// Near resolves a path that stands at p.
func (p Pos) Near(path string) FilePath {
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(p.File), path)
	}
	return FilePath(path)
}

// ReadBytes reads a file of settings, up to a limit.
func ReadBytes(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, Pos{File: path}.Errorf("the file is over the limit of %d MiB", maxFileSize>>20)
	}
	return data, err
}
