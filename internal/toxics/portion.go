package toxics

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// Portion is a share of a body, or a count of its bytes.
type Portion struct {
	Percent float64
	Bytes   conf.Size
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Portion) UnmarshalText(text []byte) error {
	number, isShare := strings.CutSuffix(string(text), "%")
	if !isShare {
		return p.Bytes.UnmarshalText(text)
	}
	var err error
	p.Percent, err = strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil || !(p.Percent >= 0 && p.Percent < 100) {
		return fmt.Errorf("want a share from 0%% to below 100%%, not %q", text)
	}
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (p Portion) MarshalText() ([]byte, error) {
	if p.Percent > 0 {
		return fmt.Appendf(nil, "%v%%", p.Percent), nil
	}
	return p.Bytes.MarshalText()
}

// interrupt has stop called once so much of the body has been read, unless that is all of it. The rest follows if stop returns nil.
func (r *Reply) interrupt(at Portion, stop func() error) error {
	if r.Body == nil {
		return nil
	}
	keep := int64(at.Bytes)
	if at.Percent > 0 {
		size := r.Length
		if size < 0 {
			held, _, err := r.Hold()
			if err != nil {
				return err
			}
			size = int64(len(held))
		}
		keep = int64(float64(size) * at.Percent / 100)
	}
	r.Body = &interruptedReader{body: r.Body, left: keep, stop: stop}
	return nil
}

type interruptedReader struct {
	body    io.Reader
	left    int64
	stop    func() error
	resumed bool
}

func (r *interruptedReader) Read(p []byte) (int, error) {
	if r.resumed {
		return r.body.Read(p)
	}
	if r.left > 0 {
		n, err := r.body.Read(p[:min(int64(len(p)), r.left)])
		r.left -= int64(n)
		return n, err
	}
	// A body that ends here by itself was not interrupted.
	if _, err := io.ReadFull(r.body, p[:1]); err != nil {
		return 0, err
	}
	if err := r.stop(); err != nil {
		return 0, err
	}
	r.resumed = true
	return 1, nil
}
