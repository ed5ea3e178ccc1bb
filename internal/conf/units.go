package conf

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// bareNumber reports a number that needs a unit. Zero is the same in all of them.
func bareNumber(text string) bool {
	number, err := strconv.ParseFloat(text, 64)
	return err == nil && number != 0
}

// ParseDuration reads a time such as 300ms or 1m30s.
func ParseDuration(text string) (time.Duration, error) {
	if bareNumber(text) {
		return 0, fmt.Errorf("%s has no unit; write %[1]sms or %[1]ss", text)
	}
	duration, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err != nil || duration < 0 {
		return 0, fmt.Errorf("want a time such as 300ms, 5s or 2m, not %q", text)
	}
	return duration, nil
}

// FormatDuration writes 60s and 5m as people do.
func FormatDuration(d time.Duration) string {
	switch {
	case d%time.Second != 0:
		return d.String()
	case d%time.Minute != 0 || d <= time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	}
	return fmt.Sprintf("%dm", d/time.Minute)
}

// Size is a count of bytes, written with a unit: 100B, 64KB, 1MiB.
type Size int64

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	if bareNumber(string(text)) {
		return fmt.Errorf("%s has no unit; write %[1]sB or %[1]sKB", text)
	}
	// humanize drops commas, which would read 1,5KB as 15KB.
	size, err := humanize.ParseBytes(string(text))
	if err != nil || size > math.MaxInt64/2 || strings.Contains(string(text), ",") {
		return fmt.Errorf("want a size such as 100B, 1.5KB or 1MiB, not %q", text)
	}
	*s = Size(size)
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (s Size) MarshalText() ([]byte, error) {
	if s > 0 && s%1000 == 0 {
		return fmt.Appendf(nil, "%dKB", s/1000), nil
	}
	return fmt.Appendf(nil, "%dB", s), nil
}

// Rate is bytes a second, written as 10B/s or 1MB/s.
type Rate int64

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Rate) UnmarshalText(text []byte) error {
	size, perSecond := strings.CutSuffix(string(text), "/s")
	if bareNumber(size) {
		return fmt.Errorf("%s has no unit; write %[1]sB/s or %[1]sKB/s", size)
	}
	if !perSecond && size != "0" || (*Size)(r).UnmarshalText([]byte(size)) != nil {
		return fmt.Errorf("want a rate such as 10B/s or 64KB/s, not %q", text)
	}
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (r Rate) MarshalText() ([]byte, error) {
	text, err := Size(r).MarshalText()
	return append(text, "/s"...), err
}
