package toxics

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// Trigger picks among the requests or connections that a fault matches.
type Trigger struct {
	After       int            `key:"after" doc:"Let this many pass first"`
	Every       *int           `key:"every" doc:"Then pick each nth"`
	First       *int           `key:"first" doc:"Stop after picking this many"`
	Probability *Probability   `key:"probability" doc:"Fire on a pick with this chance, such as 0.1 or 10%"`
	For         *time.Duration `key:"for" doc:"Clear the fault after this long"`
	Ramp        time.Duration  `key:"ramp" doc:"Grow to full strength over this long: the time of a delay, latency or slow_close, or else the probability"`
	Flap        time.Duration  `key:"flap" doc:"Be on for this long, then off for as long, in turn"`
}

// Probability is read as a Chance is, and is written as a number.
type Probability Chance

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Probability) UnmarshalText(text []byte) error { return (*Chance)(p).UnmarshalText(text) }

// Counts reports whether the trigger passes over some matches.
func (t Trigger) Counts() bool {
	return t.After != 0 || t.Every != nil || t.First != nil || t.Probability != nil
}

func (t Trigger) validate() error {
	switch {
	case t.After < 0:
		return errors.New("after cannot be negative")
	case t.Every != nil && *t.Every < 1, t.First != nil && *t.First < 1:
		return errors.New("first and every must be 1 or more")
	case t.Probability != nil && !(*t.Probability >= 0 && *t.Probability <= 1):
		return fmt.Errorf("probability is from 0 to 1, not %v", *t.Probability)
	case t.Ramp < 0, t.Flap != 0 && t.Flap < 10*time.Millisecond:
		return errors.New("ramp cannot be negative, and flap is 10ms or more")
	case t.For != nil && *t.For <= 0:
		return errors.New("for must be longer than 0s")
	}
	return nil
}

// fires reports whether the trigger picks its nth match, counted from 1.
func (t Trigger) fires(seed, n uint64) bool {
	every, since := 1, int(n)-t.After
	if t.Every != nil {
		every = *t.Every
	}
	if since < 1 || since%every != 0 || t.First != nil && since/every > *t.First {
		return false
	}
	return t.Probability == nil || draw(seed, n).Float64() < float64(*t.Probability)
}

// draw gives each match its own generator, so traffic elsewhere cannot change a seeded run.
func draw(seed, n uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, n*0x9e3779b97f4a7c15)) }
