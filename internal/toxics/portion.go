package toxics

import (
	"errors"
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

// Point is where in a reply's body a fault acts.
type Point struct {
	At       *Portion `key:"at,short" doc:"How much of the body arrives: a share or a size"`
	Messages *int     `key:"messages" doc:"Or how many whole messages do: server-sent events, or those of WebSocket or gRPC"`
}

// Validate implements Effect.
func (p *Point) Validate() error {
	switch {
	case (p.At == nil) == (p.Messages == nil):
		return errors.New("give either at, a share or a size such as 50% or 1KB, or messages, a count")
	case p.Messages != nil:
		return checkSize("messages", int64(*p.Messages))
	}
	return nil
}

func (p *Point) plan(plan *Plan, a *Active, _ uint64) {
	plan.Shapers = append(plan.Shapers, a)
	plan.CountsMessages = plan.CountsMessages || p.countsMessages()
}

func (p *Point) countsMessages() bool { return p.Messages != nil }

// CountsMessages reports whether the fault acts after so many, and so applies to a WebSocket too.
func (f *Fault) CountsMessages() bool {
	point, isPoint := f.Effect.(interface{ countsMessages() bool })
	return isPoint && point.countsMessages()
}

// interrupt has stop called at that point, unless it is the body's end. The rest follows if stop returns nil.
func (p *Point) interrupt(r *Reply, stop func() error) error {
	if r.Body == nil {
		return nil
	}
	if p.Messages != nil {
		if scanner := r.scanner(); scanner != nil {
			r.Body = &messageReader{body: r.Body, scanner: scanner, left: *p.Messages, length: r.Length, stop: stop}
		}
		return nil
	}
	at := *p.At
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
