package service

import (
	"encoding/json"
	"maps"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// Override changes one service of a compose file.
type Override struct {
	Environment map[string]*string `json:"environment,omitempty"` // nil unsets
	Build       *BuildOverride     `json:"build,omitempty"`
	Image       string             `json:"image,omitempty"`
}

// BuildOverride changes how a service's image is built.
type BuildOverride struct {
	Args map[string]string `json:"args"`
}

// overrideFile is the last compose file of a project. Besides the overrides, it gives the project's
// name to all that the model names outright: a run would otherwise share a volume or a network
// with the stack that someone works on, delete it afterwards, and build a variant over their image.
func overrideFile(project string, model *conf.Node, overrides map[string]Override) []byte {
	services, images := map[string]Override{}, map[string]string{}
	maps.Copy(services, overrides)
	for _, name := range model.Get("services").Keys() {
		if s := model.Get("services").Get(name); s.Get("build") != nil && s.Get("image") != nil {
			images[s.Get("image").Text] = project + "-" + strings.ToLower(name)
		}
	}
	for _, name := range model.Get("services").Keys() {
		s := model.Get("services").Get(name)
		if image := s.Get("image"); image != nil && images[image.Text] != "" {
			override := services[name]
			if override.Image = images[image.Text]; s.Get("build") != nil { // others may run the image that one builds
				override.Image = project + "-" + strings.ToLower(name)
			}
			services[name] = override
		}
	}
	type named struct {
		Name string `json:"name"`
	}
	renamed := func(section string) map[string]named {
		names := map[string]named{}
		for _, key := range model.Get(section).Keys() {
			own := model.Get(section).Get(key)
			if external := own.Get("external"); own.Get("name") != nil && (external == nil || external.Text == "false") {
				names[key] = named{project + "_" + key}
			}
		}
		return names
	}
	text, _ := json.Marshal(struct { // strings always encode
		Services map[string]Override `json:"services"`
		Volumes  map[string]named    `json:"volumes,omitempty"`
		Networks map[string]named    `json:"networks,omitempty"`
	}{services, renamed("volumes"), renamed("networks")})
	return []byte(strings.ReplaceAll(string(text), "$", "$$"))
}
