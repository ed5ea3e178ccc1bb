package sweep

import (
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/files"
)

var notInFileName = regexp.MustCompile(`[^a-z0-9]+`)

func slug(text string) string {
	return strings.Trim(notInFileName.ReplaceAllString(strings.ToLower(strings.ReplaceAll(text, "*", "any")), "-"), "-")
}

// emitAll writes each finding that fails the sweep, or would without a baseline, as a replay. attempts are those of the report's cases.
func (s *sweeper) emitAll(attempts []*attempt) error {
	emitted := map[string]bool{}
	for _, f := range s.result.Findings {
		a := attempts[f.Cases[0]]
		if s.EmitDir == "" || a.expect == nil || !s.fails(f.Grade) {
			continue
		}
		path, written := s.fileOf(a.trial, emitted)
		emitted[path], s.result.Cases[f.Cases[0]].File = true, path
		if written { // by an earlier sweep, and it may have been edited since
			continue
		}
		if err := s.emit(a, path); err != nil {
			return fmt.Errorf("--emit: %w", err)
		}
	}
	return nil
}

// emit writes a replay that fails now, and passes on any fair fix.
func (s *sweeper) emit(a *attempt, path string) error {
	dir, err := filepath.Abs(s.EmitDir)
	if err != nil {
		return err
	}
	recording := strings.TrimSuffix(path, ".yaml") + ".har"
	text, err := s.replayOf(a, dir, filepath.Base(recording))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	contents := map[string][]byte{path: text}
	if s.Target.command != nil && s.recorded() != nil {
		if contents[recording], _, err = s.Target.Topology.Capturing.Tape.HAR(s.Version); err != nil {
			return err
		}
	}
	return files.Replace(contents)
}

// recorded lists the destinations that were played back, which a replay must not call for real either.
func (s *sweeper) recorded() (names []string) {
	if tape := s.Target.Topology.Capturing.Tape; tape != nil {
		for _, x := range tape.Exchanges() {
			names = union(names, []string{x.To})
		}
	}
	return names
}

// findingLine is the first line of an emitted replay, by which a later sweep knows whose it is.
func findingLine(t *trial) string {
	name := t.call.key() + " " + t.name()
	if t.combined {
		name += t.base.describeFaults()
	}
	return fmt.Sprintf("# finding %08x", crc32.ChecksumIEEE([]byte(name)))
}

// fileOf picks a finding's file, and reports whether it is written already. Calls whose names differ only in signs get a number.
func (s *sweeper) fileOf(t *trial, taken map[string]bool) (path string, written bool) {
	name := slug(t.call.key())
	if len(name) > 100 {
		name = fmt.Sprintf("%s-%08x", name[:90], crc32.ChecksumIEEE([]byte(name)))
	}
	for n, suffix := 2, ""; ; n, suffix = n+1, fmt.Sprint("-", n) {
		path = filepath.Join(s.EmitDir, "sweep-"+name+"-"+slug(t.name())+suffix+".yaml")
		text, _ := os.ReadFile(path)
		if !taken[path] && !isAnothers(string(text), t) {
			return path, len(text) > 0
		}
	}
}

var guardedCall = regexp.MustCompile(`^guards: "?(.*?) with \S+( once| later)? was `)

// isAnothers reports whether a replay was emitted for some other finding.
func isAnothers(replay string, t *trial) bool {
	if strings.HasPrefix(replay, "# finding ") {
		return !strings.HasPrefix(replay, findingLine(t))
	}
	guarded := guardedCall.FindStringSubmatch(replay)
	return guarded != nil && guarded[1] != strings.Trim(conf.String(t.call.String()).JSON(), `"`)
}
