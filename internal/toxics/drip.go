package toxics

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// Drip sends a reply's head at once and its body slowly.
type Drip struct {
	shapesReply
	Rate    conf.Rate     `key:"rate,short,required" doc:"Bytes a second"`
	AtLeast time.Duration `key:"at_least" doc:"Put spaces before a body that would be over sooner than this"`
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
		d.pad(r)
		r.Body = &dripReader{ctx, r.Body, pacer{rate: d.Rate}, a.FaultState, sync.OnceFunc(hit)}
	}
	return nil
}

func (d *Drip) pad(r *Reply) {
	missing := int64(min(d.AtLeast.Seconds()*float64(d.Rate), MaxHeldBody)) - max(r.Length, 0)
	if missing <= 0 {
		return
	}
	spaces := strings.Repeat(" ", int(missing))
	if r.Header.Get("Content-Encoding") != "" { // spaces cannot go before compressed bytes
		r.replaceBody(spaces + strings.Repeat(" ", int(max(r.Length, 0))))
		return
	}
	r.Body = io.MultiReader(strings.NewReader(spaces), r.Body)
	if r.Length >= 0 {
		r.Length += missing
	}
}

type dripReader struct {
	ctx   context.Context
	body  io.Reader
	pace  pacer
	fault *FaultState
	hit   func()
}

func (d *dripReader) Read(p []byte) (int, error) {
	if d.fault.IsCleared() {
		return d.body.Read(p)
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
