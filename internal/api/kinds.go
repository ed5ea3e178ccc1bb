package api

import (
	"reflect"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/protocols"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// kindView is what a form needs to know of a kind.
type kindView struct {
	Name       string        `json:"name"`
	Doc        string        `json:"doc"`
	OnRequests bool          `json:"on_requests"`
	Counts     bool          `json:"counts"`
	Protocols  []string      `json:"protocols"`
	Settings   []settingView `json:"settings"`
}

type settingView struct {
	Key      string `json:"key"`
	Doc      string `json:"doc"`
	Form     string `json:"form"`
	Example  string `json:"example"`
	Required bool   `json:"required"`
}

// exampleOf returns one setting's part of its kind's example.
func exampleOf(kind toxics.Kind, key string, short bool) string {
	if long, err := conf.Parse(kind.Name, []byte(kind.Example)); err == nil && long.Get(key) != nil {
		return long.Get(key).AsText()
	} else if short && kind.Example != "true" {
		return kind.Example
	}
	return ""
}

func describeKinds() (views []kindView) {
	for _, kind := range toxics.Kinds {
		fault := toxics.New("", kind.New())
		view := kindView{
			Name: kind.Name, Doc: kind.Doc, OnRequests: kind.Level.OnRequests(), Counts: kind.Level != toxics.Listener && kind.Level != toxics.Lookup,
			Protocols: []string{}, Settings: []settingView{},
		}
		for _, p := range protocols.All() {
			if fault.Fits(p.Protocol) == nil {
				view.Protocols = append(view.Protocols, p.Name)
			}
		}
		for _, f := range conf.Fields(reflect.TypeOf(fault.Effect).Elem()) {
			form := "text"
			if f.Type.Kind() == reflect.Map || f.Type == reflect.TypeFor[conf.PathValues]() {
				form = "map"
			} else if f.Type.Kind() == reflect.Slice {
				form = "list"
			}
			view.Settings = append(view.Settings, settingView{f.Key, f.Doc, form, exampleOf(kind, f.Key, f.Short), f.Required})
		}
		views = append(views, view)
	}
	return views
}
