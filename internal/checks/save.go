package checks

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/probe"
)

// Source is the part of an output to save: a JSONPath, text, status, exit, or one of the keys.
type Source struct {
	Part    string   `key:"part,short" doc:"A JSONPath; or text, sha256, status or exit"`
	Header  string   `key:"header" doc:"A header of the reply"`
	Matches *Pattern `key:"matches" doc:"A regular expression on the text; its first group, or else the whole match"`

	path conf.Path
}

// Validate implements conf.Validator.
func (s *Source) Validate() (err error) {
	switch {
	case len(conf.EncodeFields(s).Pairs) != 1:
		return errors.New("save one thing under each name")
	case strings.HasPrefix(s.Part, "$"):
		s.path, err = conf.ParsePath(s.Part)
	case s.Part != "" && sources[s.Part] == nil:
		return fmt.Errorf("cannot save %q; want a JSONPath such as $.id, text, sha256, status, exit, {header: NAME} or {matches: REGEXP}", s.Part)
	}
	return err
}

func number(n int) *conf.Node {
	return &conf.Node{Kind: conf.Scalar, Text: strconv.Itoa(n), Plain: true}
}

var sources = map[string]func(*probe.Output) *conf.Node{
	"text":   func(o *probe.Output) *conf.Node { return conf.String(strings.TrimSpace(o.Body)) },
	"sha256": (*probe.Output).Digest,
	"status": func(o *probe.Output) *conf.Node {
		if o.Status == 0 {
			return nil
		}
		return number(o.Status)
	},
	"exit": func(o *probe.Output) *conf.Node {
		if o.Exit == nil {
			return nil
		}
		return number(o.Exit.Code)
	},
}

// From picks the value out of an output.
func (s *Source) From(o *probe.Output) (value *conf.Node, err error) {
	switch {
	case o.Cut != "" && s.Header == "" && s.Part != "status" && s.Part != "sha256":
		return nil, errors.New("the output is incomplete: " + o.Cut)
	case s.Header != "":
		if values := o.Header.Values(s.Header); len(values) > 0 {
			value = conf.String(values[0])
		}
	case s.Matches != nil:
		if match := s.Matches.FindStringSubmatch(o.Text()); match != nil {
			value = conf.String(match[min(1, len(match)-1)])
		}
	case sources[s.Part] != nil:
		value = sources[s.Part](o)
	default:
		doc, err := o.Document()
		if err != nil {
			return nil, err
		}
		value = s.path.Found(doc, math.MaxInt)
		if !s.path.Singular() && len(value.Items) == 1 {
			value = value.Items[0]
		} else if !s.path.Singular() && len(value.Items) == 0 {
			value = nil
		}
	}
	if value == nil {
		return nil, errors.New("the output does not have it")
	}
	return value, nil
}
