package report

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
)

// Read opens reports. A path is a report.json, its folder, or a folder of such folders.
func Read(paths []string) (reports []*Report, err error) {
	for _, path := range paths {
		found, err := reportsIn(path)
		if err != nil {
			return nil, err
		}
		for _, file := range found {
			r, err := readFile(file)
			if err != nil {
				return nil, err
			}
			reports = append(reports, r)
		}
	}
	return reports, nil
}

func reportsIn(path string) (found []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if info, err := os.Stat(filepath.Join(path, entry.Name())); err == nil && info.IsDir() {
			found = append(found, filepath.Join(path, entry.Name(), "report.json"))
		}
	}
	switch own := filepath.Join(path, "report.json"); {
	case exists(own) && slices.ContainsFunc(found, exists):
		// An earlier merge would otherwise stand in for the shards beneath it.
		return nil, fmt.Errorf("%s holds both a report.json and folders of reports; name the ones to merge", path)
	case exists(own):
		return []string{own}, nil
	case len(found) == 0:
		return nil, fmt.Errorf("%s holds no report.json", path)
	}
	return found, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func readFile(file string) (*Report, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	r := new(Report)
	switch err := json.Unmarshal(data, r); {
	case r.Format > Format:
		return nil, fmt.Errorf("%s has format %d, and this faultproxy reads up to %d; use a newer one", file, r.Format, Format)
	case err != nil:
		return nil, fmt.Errorf("%s is not a whole report: %w", file, err)
	case r.Format < 1:
		return nil, fmt.Errorf("%s is not a faultproxy report", file)
	case r.Shard != nil && (r.Shard.Index < 1 || r.Shard.Index > r.Shard.Count || r.Shard.Count > math.MaxUint16):
		return nil, fmt.Errorf("%s claims to be shard %d/%d, which cannot be", file, r.Shard.Index, r.Shard.Count)
	}
	return r, nil
}
