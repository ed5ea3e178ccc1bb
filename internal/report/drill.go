package report

// Drill is what a drill measured of one case. Times are in seconds, and moments count from the first probe.
type Drill struct {
	Interval float64  `json:"interval"`
	Detect   *float64 `json:"time_to_detect"` // null if expect never held
	Clear    *float64 `json:"time_to_clear"`  // null if healthy did not come to stay
	Aborted  string   `json:"aborted,omitempty"`
	CutShort bool     `json:"cut_short,omitempty"` // recovery was not waited for
	Phases   []Phase  `json:"phases"`              // baseline, fault and recovery
	Buckets  []Bucket `json:"buckets"`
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

// Phase is one part of a drill.
type Phase struct {
	Name string  `json:"name"`
	From float64 `json:"from"`
	To   float64 `json:"to"`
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
