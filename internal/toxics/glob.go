package toxics

import (
	"net/url"
	"strings"
)

// matchSegments compares paths one segment at a time. After a mismatch it
// returns to the last **, which keeps it quadratic at worst.
func matchSegments(pattern, path string) bool {
	// The end tells most paths apart, and costs little to compare.
	end := pattern[strings.LastIndexByte(pattern, '*')+1:]
	if !strings.HasPrefix(path, "/") || !strings.HasSuffix(path, end) && !strings.Contains(path, "%") {
		return false
	}
	starred, afterStar, retry := false, "", ""
	for path != "" {
		want, patternRest := nextSegment(pattern)
		got, pathRest := nextSegment(path)
		switch {
		case want == "**":
			starred, afterStar, retry, pattern = true, patternRest, path, patternRest
		case pattern != "" && matchSegment(want, got):
			pattern, path = patternRest, pathRest
		case starred:
			_, retry = nextSegment(retry)
			pattern, path = afterStar, retry
		default:
			return false
		}
	}
	return strings.ReplaceAll(pattern, "/**", "") == ""
}

func nextSegment(path string) (segment, rest string) {
	if path == "" {
		return "", ""
	}
	if i := strings.IndexByte(path[1:], '/'); i >= 0 {
		return path[1 : i+1], path[i+1:]
	}
	return path[1:], ""
}

func matchSegment(want, got string) bool {
	if want == got || got != "" && glob(want, got) {
		return true
	}
	if strings.IndexByte(got, '%') < 0 {
		return false
	}
	plain, err := url.PathUnescape(got)
	return err == nil && glob(want, plain)
}

// glob matches text against a pattern whose only special character is *.
func glob(pattern, text string) bool {
	prefix, pattern, starred := strings.Cut(pattern, "*")
	text, ok := strings.CutPrefix(text, prefix)
	if !ok || !starred {
		return ok && text == ""
	}
	for {
		part, rest, more := strings.Cut(pattern, "*")
		if !more {
			return strings.HasSuffix(text, part)
		}
		_, text, ok = strings.Cut(text, part)
		if !ok {
			return false
		}
		pattern = rest
	}
}
