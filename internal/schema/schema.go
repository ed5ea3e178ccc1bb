// Package schema derives the JSON Schema of files from the types that decode them.
package schema

import (
	"encoding"
	"encoding/json"
	"maps"
	"reflect"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/faultproxy/faultproxy/internal/checks"
	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/probe"
	"github.com/faultproxy/faultproxy/internal/replayfile"
	"github.com/faultproxy/faultproxy/internal/script"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/topology"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

type schema = jsonschema.Schema

func scalar() *schema             { return &schema{Types: []string{"string", "number", "boolean", "null"}} }
func either(s ...*schema) *schema { return &schema{AnyOf: s} }
func mapOf(s *schema) *schema {
	return &schema{Types: []string{"object", "null"}, AdditionalProperties: s}
}
func oneOrMore(s func() *schema) *schema {
	return either(s(), &schema{Type: "array", Items: s()})
}

type generator struct{ defs map[string]*schema }

// JSON returns one schema for both kinds of file, since a replay may carry a topology's keys.
// It requires no key, because a variant or an extending file gives only some.
func JSON() ([]byte, error) {
	g := generator{map[string]*schema{}}
	root := g.object(reflect.TypeFor[replayfile.File]())
	maps.Copy(root.Properties, g.object(reflect.TypeFor[topology.File]()).Properties)
	root.Schema, root.Title, root.Defs = "https://json-schema.org/draft/2020-12/schema", "faultproxy replay or topology", g.defs
	text, err := json.MarshalIndent(root, "", "  ")
	return append(text, '\n'), err
}

func of[T any](g generator) func() *schema {
	return func() *schema { return g.of(reflect.TypeFor[T]()) }
}

// deferred describes the keys that are kept as nodes until their variables have values.
func (g generator) deferred(key string) *schema {
	faults := func() *schema { return either(scalar(), of[toxics.Fault](g)()) }
	switch key {
	case "services":
		service := g.object(reflect.TypeFor[topology.ContainerSpec]()) // one that extends a process's unsets that one's keys
		maps.Copy(service.Properties, g.object(reflect.TypeFor[topology.ServiceSpec]()).Properties)
		return mapOf(either(service, &schema{Types: []string{"boolean", "null"}}))
	case "links":
		return mapOf(of[hub.Config](g)())
	case "variants":
		return mapOf(of[topology.File](g)())
	case "cases":
		return mapOf(of[replayfile.CaseFile](g)())
	case "profiles":
		return mapOf(oneOrMore(faults))
	case "fault", "inject":
		return oneOrMore(faults)
	case "setup", "steps":
		return oneOrMore(of[script.Step](g))
	case "watch":
		return mapOf(of[script.Watch](g)())
	case "probe":
		return of[probe.Action](g)()
	case "healthy", "expect":
		return of[checks.Checks](g)()
	case "build":
		return oneOrMore(scalar)
	}
	return &schema{}
}

func (g generator) of(t reflect.Type) *schema {
	switch t {
	case reflect.TypeFor[conf.Value](), reflect.TypeFor[toxics.Payload](), reflect.TypeFor[checks.Shape]():
		return &schema{}
	case reflect.TypeFor[conf.PathValues]():
		return mapOf(&schema{})
	case reflect.TypeFor[service.Command]():
		return oneOrMore(scalar)
	case reflect.TypeFor[hub.Stub]():
		return either(mapOf(of[hub.StubReply](g)()), &schema{Type: "string"})
	case reflect.TypeFor[toxics.Body]():
		return either(g.object(t), &schema{})
	case reflect.TypeFor[checks.Pattern]():
		return scalar()
	case reflect.TypeFor[time.Duration]():
		return either(&schema{Types: []string{"string", "null"}}, &schema{Type: "integer", Maximum: new(0.0)})
	}
	switch {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
	case t.Kind() == reflect.Pointer:
		return g.of(t.Elem())
	case t.Kind() == reflect.Slice:
		return oneOrMore(func() *schema { return g.of(t.Elem()) })
	case t.Kind() == reflect.Map:
		return mapOf(g.of(t.Elem()))
	case t.Kind() == reflect.Bool:
		return &schema{Types: []string{"boolean", "string", "null"}}
	case t.Kind() == reflect.Struct:
		return g.named(t)
	}
	return scalar()
}

// named defines a struct once: its long form, or a bare value.
func (g generator) named(t reflect.Type) *schema {
	name := t.String()
	if g.defs[name] == nil {
		g.defs[name] = &schema{} // a variant is a topology, so this may come back here
		long, short := g.object(t), &schema{Types: []string{"boolean", "null"}}
		for _, f := range conf.Fields(t) {
			if f.Short { // a map is always the long form
				short = either(short, &schema{AllOf: []*schema{g.of(f.Type)}, Not: &schema{Type: "object"}})
			}
		}
		switch t {
		case reflect.TypeFor[toxics.Match]():
			short = scalar()
		case reflect.TypeFor[toxics.Fault]():
			for _, kind := range toxics.Kinds {
				long.Properties[kind.Name] = described(g.of(reflect.TypeOf(kind.New())), kind.Doc)
			}
		}
		g.defs[name] = either(long, short)
	}
	return &schema{Ref: "#/$defs/" + name}
}

func described(s *schema, doc string) *schema {
	s.Description = doc
	return s
}

func (g generator) object(t reflect.Type) *schema {
	s := &schema{
		Type: "object", Properties: map[string]*schema{},
		PatternProperties: map[string]*schema{"^(x-|<<$)": {}}, AdditionalProperties: &schema{Not: &schema{}},
	}
	for _, f := range conf.Fields(t) {
		if f.Type == reflect.TypeFor[*conf.Node]() {
			s.Properties[f.Key] = described(g.deferred(f.Key), f.Doc)
		} else {
			s.Properties[f.Key] = described(g.of(f.Type), f.Doc)
		}
	}
	return s
}
