package toxics

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// Drip sends a reply's head at once and its body slowly.
type Drip struct {
	shapesReply
	Rate conf.Rate `key:"rate,short,required" doc:"Bytes a second"`
}

// Validate implements Effect.
func (d *Drip) Validate() error {
	if d.Rate < 1 {
		return errors.New("drip needs a rate of 1B/s or more")
	}
	return nil
}

// Shape implements Shaper.
func (d *Drip) Shape(ctx context.Context, r *Reply, a *Active, hit func()) error {
	if r.Body != nil {
		r.Body = &dripReader{ctx, r.Body, pacer{rate: d.Rate}, a.Life, sync.OnceFunc(hit)}
	}
	return nil
}

type dripReader struct {
	ctx   context.Context
	body  io.Reader
	pace  pacer
	fault *Life
	hit   func()
}

func (d *dripReader) Read(p []byte) (int, error) {
	select {
	case <-d.fault.Cleared():
		return d.body.Read(p)
	default:
	}
	n, err := d.body.Read(p[:min(len(p), d.pace.burst())])
	if n > 0 {
		d.hit()
		if err := d.fault.Wait(d.ctx, d.pace.wait(n)); err != nil {
			return 0, err
		}
	}
	return n, err
}
