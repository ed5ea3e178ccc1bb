package report

import "time"

// Drill is what a drill measured of one case. Times are in seconds, and moments count from the first probe.
type Drill struct {
	Interval        float64   `json:"interval"`
	Detect          *float64  `json:"time_to_detect"` // null if expect never held
	Clear           *float64  `json:"time_to_clear"`  // null if healthy did not come to stay
	Aborted         string    `json:"aborted,omitempty"`
	CutShort        bool      `json:"cut_short,omitempty"` // recovery was not waited for
	Began           time.Time `json:"began,omitzero"`
	NothingExpected bool      `json:"nothing_expected,omitempty"` // no step says what the probe shows under a fault
	Unprobed        bool      `json:"unprobed,omitempty"`         // the replay has no probe
	// ByHand says that it is the record of a server's traffic, in which each call stands in for a probe.
	ByHand  bool     `json:"by_hand,omitempty"`
	Phases  []Phase  `json:"phases"`
	Watches []Watch  `json:"watches,omitempty"`
	Buckets []Bucket `json:"buckets"`
}

// Probes sums up some probes.
type Probes struct {
	Healthy  int     `json:"healthy"`
	Expected int     `json:"expected"` // not healthy, and as the case expects
	Other    int     `json:"other"`
	P50      float64 `json:"p50"`
	P90      float64 `json:"p90"`
	P99      float64 `json:"p99"`
	Max      float64 `json:"max"`
}

// Total counts them all.
func (p Probes) Total() int { return p.Healthy + p.Expected + p.Other }

// Success is the percentage that was healthy.
func (p Probes) Success() float64 { return 100 * float64(p.Healthy) / float64(max(p.Total(), 1)) }

// The names of phases.
const (
	BaselinePhase = "baseline"
	FaultPhase    = "fault"
	ClearedPhase  = "cleared" // between two faults
	StepsPhase    = "steps"   // of a case with no fault
	RecoveryPhase = "recovery"
)

// Watch is what came of one.
type Watch struct {
	Name   string       `json:"name"`
	Fire   *float64     `json:"time_to_fire"` // from the first fault; null if it never did
	Stop   *float64     `json:"time_to_stop"` // from the last fault's end; null if that was not seen
	Firing [][2]float64 `json:"firing"`       // from and to
}

// Phase is one part of a drill.
type Phase struct {
	Name   string   `json:"name"`
	Cause  string   `json:"cause,omitempty"` // the steps that began it
	Detect *float64 `json:"time_to_detect,omitempty"`
	From   float64  `json:"from"`
	To     float64  `json:"to"`
	Probes
	Calls     map[string]float64 `json:"calls_per_probe"` // by link
	Uncounted []string           `json:"uncounted,omitempty"`
}

// Bucket is the probes that began in one stretch of time.
type Bucket struct {
	From float64 `json:"from"`
	To   float64 `json:"to"`
	Probes
}

// HasDrills reports whether the cases are those of a drill, or a record in that form.
func (r *Report) HasDrills() bool {
	return r.Command == "drill" || len(r.Cases) > 0 && r.Cases[0].Drill != nil
}
