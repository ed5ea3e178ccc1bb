// Package framertest holds what the fuzz tests of the framers share.
package framertest

import (
	"io"
	"runtime"
	"testing"
)

// Stream gives out its data in pieces, as a socket may.
type Stream struct {
	Data  []byte
	Sizes []byte // of the pieces in turn, less one; with none, a read takes all that it can
	Given int

	reads int
}

func (s *Stream) Read(p []byte) (int, error) {
	if s.Given == len(s.Data) {
		return 0, io.EOF
	}
	if len(s.Sizes) > 0 {
		p = p[:min(len(p), 1+int(s.Sizes[s.reads%len(s.Sizes)]))]
	}
	n := copy(p, s.Data[s.Given:])
	s.Given, s.reads = s.Given+n, s.reads+1
	return n, nil
}

// CheckAllocation fails the test if parse allocates out of proportion to the bytes that really arrived.
func CheckAllocation(t *testing.T, arrived int, parse func()) {
	t.Helper()
	most := uint64(64<<10 + 256*arrived)
	var before, after runtime.MemStats
	for range 5 { // the count is the whole process's, so only an excess that repeats is the parser's
		runtime.ReadMemStats(&before)
		parse()
		runtime.ReadMemStats(&after)
		if after.TotalAlloc-before.TotalAlloc <= most {
			return
		}
	}
	t.Fatalf("allocated %d bytes for an input of %d", after.TotalAlloc-before.TotalAlloc, arrived)
}
