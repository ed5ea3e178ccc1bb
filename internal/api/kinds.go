package api

import (
	"reflect"
	"slices"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// kindView is what a form needs to know of a kind.
type kindView struct {
	Name       string            `json:"name"`
	Doc        string            `json:"doc"`
	Example    string            `json:"example"`
	OnRequests bool              `json:"on_requests"`
	Counts     bool              `json:"counts"`
	Protocols  []toxics.Protocol `json:"protocols"`
	Settings   []settingView     `json:"settings"`
}

type settingView struct {
	Key      string `json:"key"`
	Doc      string `json:"doc"`
	Form     string `json:"form"`
	Short    bool   `json:"short"`
	Required bool   `json:"required"`
}

func describeKinds() (views []kindView) {
	for _, kind := range toxics.Kinds {
		fault := toxics.New("", kind.New())
		view := kindView{
			Name: kind.Name, Doc: kind.Doc, Example: kind.Example, OnRequests: kind.Level.OnRequests(), Counts: kind.Level != toxics.Listener,
			Protocols: slices.DeleteFunc(toxics.Protocols(), func(p toxics.Protocol) bool { return fault.Fits(p) != nil }), Settings: []settingView{},
		}
		for _, f := range conf.Fields(reflect.TypeOf(fault.Effect).Elem()) {
			form := "text"
			if f.Type.Kind() == reflect.Map || f.Type == reflect.TypeFor[conf.PathValues]() {
				form = "map"
			} else if f.Type.Kind() == reflect.Slice {
				form = "list"
			}
			view.Settings = append(view.Settings, settingView{f.Key, f.Doc, form, f.Short, f.Required})
		}
		views = append(views, view)
	}
	return views
}
