package toxics

import (
	"fmt"
	"math"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// RateLimit answers 429 to requests past a quota.
type RateLimit struct {
	alwaysValid
	Rate conf.Frequency `key:"rate,short,required" doc:"The quota, such as 5/s, 100/m or 3/10s; a window starts with its first request"`
}

// quota is the current window of a RateLimit.
type quota struct {
	sync.Mutex
	ends time.Time
	used int
}

// take uses up one request, or returns how long it is until the next window.
func (q *quota) take(rate conf.Frequency, now time.Time) (wait time.Duration) {
	q.Lock()
	defer q.Unlock()
	if !now.Before(q.ends) {
		q.ends, q.used = now.Add(rate.Per), 0
	}
	q.used++
	if q.used <= rate.Count {
		return 0
	}
	return q.ends.Sub(now)
}

func (r *RateLimit) plan(p *Plan, a *Active, _ uint64) {
	if wait := a.quota.take(r.Rate, time.Now()); wait > 0 {
		retryAfter := map[string]string{"Retry-After": strconv.Itoa(int(math.Ceil(wait.Seconds())))}
		p.Stop, p.Fate, p.Answer = a, Answered, NewAnswer(http.StatusTooManyRequests, retryAfter, fmt.Sprintln(http.StatusText(http.StatusTooManyRequests)))
	}
}
