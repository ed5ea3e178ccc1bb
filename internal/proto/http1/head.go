package http1

import (
	"bytes"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/proto/web"
)

// editHead applies changes to a message's head. Every other line keeps its
// bytes and its place. Of two changes to one header, the later stands.
func editHead(head []byte, changes []web.HeaderChange) []byte {
	out := make([]byte, 0, len(head)+64*len(changes))
	written := make([]bool, len(changes))
	write := func(name []byte) (changed bool) {
		for i, change := range slices.Backward(changes) {
			if !strings.EqualFold(change.Name, string(name)) {
				continue
			}
			if !written[i] {
				for _, value := range change.Values {
					out = append(append(append(append(out, name...), ": "...), value...), "\r\n"...)
				}
			}
			written[i] = true
			return true
		}
		return false
	}
	started, skipping := false, false
	for line := range bytes.Lines(head) {
		switch blank := len(bytes.TrimRight(line, "\r\n")) == 0; {
		case !started:
			started = !blank
		case blank:
			for _, change := range changes {
				write([]byte(change.Name))
			}
			skipping = false
		case line[0] != ' ' && line[0] != '\t': // a folded line goes with the one before
			name, _, _ := bytes.Cut(line, []byte(":"))
			skipping = write(name)
		}
		if !skipping {
			out = append(out, line...)
		}
	}
	return out
}
