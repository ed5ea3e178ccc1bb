package toxics

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// ErrCut is what a reply's body returns where the connection is to be closed.
var ErrCut = errors.New("the body was cut")

// MaxHeldBody is the most that a fault holds in memory of one body.
const MaxHeldBody = 16 << 20

// Truncate cuts a reply's body short of what its head promises.
type Truncate struct {
	alwaysValid
	shapesReply
	At Portion `key:"at,short,required" doc:"How much of the body arrives: a share or a size"`
}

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

// Shape implements Shaper.
func (t *Truncate) Shape(_ context.Context, r *Reply, _ *Active, hit func()) error {
	if r.Body == nil {
		return nil
	}
	keep := int64(t.At.Bytes)
	if t.At.Percent > 0 {
		size := r.Length
		if size < 0 {
			held, _, err := r.Hold()
			if err != nil {
				return err
			}
			size = int64(len(held))
		}
		keep = int64(float64(size) * t.At.Percent / 100)
	}
	r.Body = &cutReader{r.Body, keep, hit}
	return nil
}

type cutReader struct {
	body io.Reader
	left int64
	hit  func()
}

func (c *cutReader) Read(p []byte) (int, error) {
	if c.left > 0 {
		n, err := c.body.Read(p[:min(int64(len(p)), c.left)])
		c.left -= int64(n)
		return n, err
	}
	// A body that ends here by itself was not cut.
	if _, err := io.ReadFull(c.body, p[:1]); err != nil {
		return 0, err
	}
	c.hit()
	return 0, ErrCut
}
