package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each stack's replay has to run as it was written. Its proof is a second replay, which needs the calls to cross the links.
func TestComposeInit(t *testing.T) {
	needDocker(t)
	t.Setenv("FAULTPROXY_IMAGE", buildImage(t, "../..", "--build-arg", "GOLANG_IMAGE"))
	for style, passed := range map[string]string{"variables": "2 passed", "config-files": "3 passed", "workers": "3 passed"} {
		t.Run(style, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata/stacks", style))))
			files, _ := filepath.Glob(filepath.Join(dir, "*compose.y*ml"))
			assert.NotContains(t, exitsIn(t, dir, 0, "init", "--compose", filepath.Base(files[0])), "NO LINK")
			require.NoError(t, os.Rename(filepath.Join(dir, "proof.yaml"), filepath.Join(dir, "faults/proof.yaml")))
			assert.Contains(t, exitsIn(t, dir, 0, "run", "faults"), passed)
		})
	}
}

func TestComposeSaysHowToGetItsImage(t *testing.T) {
	needDocker(t)
	t.Setenv("FAULTPROXY_IMAGE", "127.0.0.1:1/absent")
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/stacks/workers")))
	exitsIn(t, dir, 0, "init", "--compose", "compose.yaml")
	assert.Contains(t, strings.ToLower(exitsIn(t, dir, 2, "run", "faults")), "docker build -t 127.0.0.1:1/absent .")
}
