package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
)

// canvasProxy serves the paths that the tenant does not know. The canvas is a
// web front end, and has no business with the caller's credentials.
func (t *tenant) canvasProxy() http.Handler {
	switch {
	case t.cfg.canvasURL == nil:
		return t.handle(noRoute)
	case t.cfg.bug.leaksCredentials():
		return t.proxy(canvas, t.cfg.canvasURL)
	default:
		return t.proxy(canvas, t.cfg.canvasURL, "Authorization", "Cookie")
	}
}

// proxy relays requests to target, without the withheld headers. It reads each
// reply whole before passing it on, so that one that stalls or is cut short
// becomes a diagnosis and not half a 200.
func (t *tenant) proxy(dep dependency, target *url.URL, withheld ...string) http.Handler {
	relay := &httputil.ReverseProxy{
		Transport: newTransport(),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			// ReverseProxy drops these; the edge set them, and upstreams need them.
			for _, name := range []string{"X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
				r.Out.Header[name] = r.In.Header.Values(name)
			}
			for _, name := range withheld {
				r.Out.Header.Del(name)
			}
			r.Out.Header.Del("Upgrade") // an upgraded stream cannot be read whole
		},
		ModifyResponse: func(resp *http.Response) error {
			body, f := dep.readBody(resp)
			if f != nil {
				return f
			}
			_ = resp.Body.Close()
			resp.Body = io.NopCloser(bytes.NewReader(body))
			if resp.StatusCode >= http.StatusBadRequest {
				t.log.Warn(dep.badStatus(resp).Message, "dependency", dep.name, "path", resp.Request.URL.Path)
			}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			f, diagnosed := errors.AsType[*failure](err)
			if !diagnosed {
				f = dep.noReply(err)
			}
			t.fail(w, r, f.during("proxying"))
		},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), t.cfg.bug.deadline(t.cfg.upstreamDeadline))
		defer cancel()
		relay.ServeHTTP(w, r.WithContext(ctx))
	})
}
