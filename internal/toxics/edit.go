package toxics

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// Edit changes parts of the upstream's reply.
type Edit struct {
	Set           conf.PathValues   `key:"set" doc:"JSONPath to its new value; a missing last name is added"`
	Remove        []conf.Path       `key:"remove" doc:"JSONPaths to take out"`
	Headers       map[string]string `key:"headers" doc:"Headers to set"`
	RemoveHeaders []string          `key:"remove_headers" doc:"Headers to take out"`
}

// Validate implements Effect.
func (e *Edit) Validate() error {
	if !e.editsBody() && len(e.Headers)+len(e.RemoveHeaders) == 0 {
		return errors.New("this edit changes nothing; give it set, remove, headers or remove_headers")
	}
	removed := map[string]string{}
	for _, name := range e.RemoveHeaders {
		removed[name] = ""
	}
	return errors.Join(CheckHeaders(e.Headers), CheckHeaders(removed))
}

func (e *Edit) editsBody() bool { return len(e.Set)+len(e.Remove) > 0 }

func (e *Edit) plan(p *Plan, a *Active, _ uint64) {
	p.Shapers = append(p.Shapers, a)
	p.ReadsReply = p.ReadsReply || e.editsBody()
}

// Shape implements Shaper.
func (e *Edit) Shape(_ context.Context, r *Reply, _ *Active, hit func()) error {
	changed := false
	if e.editsBody() && r.Body != nil {
		held, whole, err := r.Hold()
		if err != nil {
			return err
		}
		changed = whole && e.editBody(r, held)
	}
	for name, value := range e.Headers {
		changed = changed || !slices.Equal(r.Header.Values(name), []string{value})
		r.Header.Set(name, value)
	}
	for _, name := range e.RemoveHeaders {
		changed = changed || r.Header.Values(name) != nil
		r.Header.Del(name)
	}
	if changed {
		hit()
	}
	return nil
}

// editBody leaves alone a body that is not JSON, and reports whether it changed it.
func (e *Edit) editBody(r *Reply, body []byte) (changed bool) {
	if strings.EqualFold(r.Header.Get("Content-Encoding"), "gzip") {
		unzip, err := gzip.NewReader(bytes.NewReader(body))
		if err != nil {
			return false
		}
		body, _ = io.ReadAll(io.LimitReader(unzip, MaxHeldBody)) // what is cut short does not parse
	}
	doc, err := conf.ParseDocument(body)
	if err != nil {
		return false
	}
	after := doc
	for _, set := range e.Set {
		after = after.Set(set.Path, set.Value)
	}
	for _, path := range e.Remove {
		after = after.Remove(path)
	}
	if after == doc {
		return false
	}
	r.replaceBody(string(after))
	return true
}
