package service

import (
	"maps"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// Override changes one service of a compose file.
type Override struct {
	Environment map[string]*string // nil unsets
	BuildArgs   map[string]string
	// Terminal gives it one to print to, so that it does not hold its log back as it would for a pipe.
	Terminal bool
}

// ownModel is the one compose file that a project runs on: the user's as Compose resolves them, with the overrides made.
// It gives the project's name to all that the model names outright. A run would otherwise share a volume or a
// network with the stack that someone works on, delete it afterwards, and build a variant over their image.
func ownModel(project string, model *conf.Node, overrides map[string]Override) *conf.Node {
	services, images := model.Get("services"), map[string]string{}
	ownImage := func(service string) string { return project + "-" + strings.ToLower(service) }
	for _, p := range services.Pairs {
		if build := p.Value.Get("build"); build != nil {
			for _, tag := range slices.Concat(p.Value.Get("image").Each(), build.Get("tags").Each()) {
				images[tag.Text] = ownImage(p.Key.Text)
			}
		}
	}
	for _, p := range model.Get("services").Pairs {
		s := overrides[p.Key.Text].apply(p.Value)
		if build := s.Get("build"); build != nil {
			_, build = build.Split("tags", "cache_to")
			s = s.With("build", build).With("image", conf.String(ownImage(p.Key.Text)))
		} else if image := s.Get("image"); image != nil && images[image.Text] != "" { // it runs the image that another builds
			s = s.With("image", conf.String(images[image.Text]))
		}
		services = services.With(p.Key.Text, s)
	}
	model = model.With("services", services)
	for _, section := range []string{"volumes", "networks"} {
		for _, key := range model.Get(section).Keys() {
			own := model.Get(section).Get(key)
			if external := own.Get("external"); own.Get("name") != nil && (external == nil || external.Text == "false") {
				model = model.With(section, model.Get(section).With(key, own.With("name", conf.String(project+"_"+key))))
			}
		}
	}
	return model
}

func (o Override) apply(service *conf.Node) *conf.Node {
	literal := func(text string) *conf.Node { return conf.String(strings.ReplaceAll(text, "$", "$$")) }
	for _, name := range slices.Sorted(maps.Keys(o.Environment)) {
		environment := service.Get("environment")
		if value := o.Environment[name]; value != nil {
			service = service.With("environment", environment.With(name, literal(*value)))
		} else if environment != nil { // a null would be filled in from the caller's variables, or from .env
			_, environment = environment.Split(name)
			service = service.With("environment", environment)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(o.BuildArgs)) {
		build := service.Get("build")
		service = service.With("build", build.With("args", build.Get("args").With(name, literal(o.BuildArgs[name]))))
	}
	if o.Terminal {
		service = service.With("tty", conf.Encode(true))
	}
	return service
}
