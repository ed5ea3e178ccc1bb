//go:build !linux || portable

package toxics

import "time"

func sleepExactly(until time.Time) { time.Sleep(time.Until(until)) }
