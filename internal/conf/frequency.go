package conf

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Frequency is a count for each span of time, written as 5/s, 100/m or 3/10s.
type Frequency struct {
	Count int
	Per   time.Duration
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (f *Frequency) UnmarshalText(text []byte) error {
	count, per, _ := strings.Cut(strings.ReplaceAll(string(text), " ", ""), "/")
	per = strings.NewReplacer("min", "m", "sec", "s").Replace(per)
	if strings.IndexAny(per, "0123456789") != 0 {
		per = "1" + per
	}
	var countErr, perErr error
	f.Count, countErr = strconv.Atoi(count)
	f.Per, perErr = time.ParseDuration(per)
	if countErr != nil || perErr != nil || f.Count < 0 || f.Per <= 0 {
		return fmt.Errorf("want a count with a unit of time, such as 5/s, 100/m or 3/10s, not %q", text)
	}
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (f Frequency) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%d/%s", f.Count, strings.Replace("/"+FormatDuration(f.Per), "/1s", "/s", 1)[1:]), nil
}
