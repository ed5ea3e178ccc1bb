package service

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

const defaultReadyTimeout = 60 * time.Second

// Ready says how to tell that a service has started. With nothing set, it is
// ready once its port takes connections, or at once if it has no port.
type Ready struct {
	HTTP    string        `key:"http,short" doc:"A request that gets a 2xx, such as GET /healthz; or tcp, for an open port"`
	Log     string        `key:"log" doc:"Text that the service prints"`
	Run     *Command      `key:"run" doc:"A command that exits 0"`
	Timeout time.Duration `key:"timeout" doc:"How long to wait; the default is 60s"`
}

var readyRequest = regexp.MustCompile(`^(?:([A-Za-z]+) +)?((?:/|https?://)\S*)$`)

// Validate implements conf.Validator.
func (r *Ready) Validate() error {
	if r.HTTP != "" && r.HTTP != "tcp" && !readyRequest.MatchString(r.HTTP) {
		return fmt.Errorf("ready is a request such as GET /healthz, tcp, {log: TEXT} or {run: COMMAND}, not %q", r.HTTP)
	}
	return nil
}

// NeedsPort reports whether the check goes to the service's own port.
func (r *Ready) NeedsPort() bool { return r.HTTP != "" && !strings.Contains(r.HTTP, "://") }

// pollPause backs off gently, so that a quick start is noticed quickly.
func pollPause(attempt int) time.Duration {
	return min(time.Duration(attempt+1)*2*time.Millisecond, 100*time.Millisecond)
}

// poll returns nil once try does, or try's last error when ctx ends.
func poll(ctx context.Context, try func() error) error {
	for attempt := 0; ; attempt++ {
		err := try()
		if err == nil {
			return nil
		}
		select {
		case <-time.After(pollPause(attempt)):
		case <-ctx.Done():
			return err
		}
	}
}

func answers(addr string) bool {
	conn, err := net.DialTimeout("tcp", addr, time.Second)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

// alreadyLogged is the log mark of a resumed service, which will not print its ready line again.
const alreadyLogged = -1

// await returns once every part of the service's readiness check has held.
func (s *Service) await(ctx context.Context, logMark int64) error {
	if err := s.instance.healthy(ctx); err != nil {
		return err
	}
	r := s.spec.Ready
	if request := readyRequest.FindStringSubmatch(r.HTTP); request != nil {
		url := request[2]
		if r.NeedsPort() {
			url = "http://" + s.spec.Addr + url
		}
		if err := s.awaitHTTP(ctx, strings.ToUpper(cmp.Or(request[1], http.MethodGet)), url); err != nil {
			return fmt.Errorf("%s: %w", r.HTTP, err)
		}
	}
	logged := s.log.watchFor(r.Log, logMark)
	return poll(ctx, func() error {
		switch {
		case r.Log != "" && logMark != alreadyLogged && !logged():
			return fmt.Errorf("it never printed %q", r.Log)
		case r.Run != nil:
			_, err := s.supervisor.Output(ctx, *r.Run)
			return err
		case (r.HTTP == "tcp" || r.HTTP == "" && r.Log == "") && s.spec.Addr != "" && !answers(s.spec.Addr):
			return fmt.Errorf("nothing listens on %s", s.spec.Addr)
		}
		return nil
	})
}

func (s *Service) awaitHTTP(ctx context.Context, method, url string) error {
	trust := new(tls.Config)
	if s.spec.Roots != nil {
		trust.RootCAs = s.spec.Roots()
	}
	last := errors.New("no answer")
	client := retryablehttp.Client{
		HTTPClient: &http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: trust}},
		RetryMax:   1 << 30,
		Backoff:    func(_, _ time.Duration, attempt int, _ *http.Response) time.Duration { return pollPause(attempt) },
		CheckRetry: func(ctx context.Context, reply *http.Response, err error) (bool, error) {
			switch {
			case ctx.Err() != nil:
				return false, ctx.Err()
			case err != nil:
				last = err
			case reply.StatusCode/100 != 2:
				last = fmt.Errorf("it answers %s", reply.Status)
			default:
				return false, nil
			}
			return true, nil
		},
	}
	request, err := retryablehttp.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return err
	}
	reply, err := client.Do(request)
	if err != nil {
		return last
	}
	return reply.Body.Close()
}
