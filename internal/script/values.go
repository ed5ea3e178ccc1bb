package script

import (
	"errors"
	"os"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/topology"
)

// Value is what a set step gives a name to.
type Value struct {
	Text   *string       `key:"text,short" doc:"Text, such as ${random}"`
	Random *conf.Size    `key:"random" doc:"So many random bytes, from the seed"`
	File   conf.FilePath `key:"file" doc:"The bytes of a file"`
}

// Validate implements conf.Validator.
func (v *Value) Validate() error {
	if len(conf.EncodeFields(v).Pairs) != 1 {
		return errors.New("a value is text, {random: SIZE} or {file: PATH}")
	}
	if v.Random != nil && (*v.Random < 1 || *v.Random > service.MaxOutput) {
		return errors.New("random takes a size from 1B to the limit of 64MiB")
	}
	return nil
}

func (v *Value) get(vars *topology.Vars) (*conf.Node, error) {
	switch {
	case v.Text != nil:
		return conf.String(*v.Text), nil
	case v.Random != nil:
		return conf.String(vars.RandomBytes(int(*v.Random))), nil
	}
	data, err := os.ReadFile(string(v.File))
	return conf.String(string(data)), err
}

// eachOf reads a step's `each`: a list whose values are ${item}, or a map from another name to the list.
func (s *Site) eachOf(n *conf.Node) (name string, values []*conf.Node, err error) {
	list, name := n.Get("each"), "item"
	if list == nil {
		return "", []*conf.Node{nil}, nil
	}
	if list.Kind == conf.Map && len(list.Pairs) == 1 {
		name, list = list.Pairs[0].Key.Text, list.Pairs[0].Value
	}
	// Inside { } a variable has to be quoted, which would otherwise turn its list into text.
	unquoted := *list
	unquoted.Plain = true
	list, err = s.Vars.Decoder().Resolve(&unquoted)
	if err != nil {
		return "", nil, err
	}
	if topology.IsStandIn(list) {
		return name, []*conf.Node{list}, nil
	}
	if list.Kind != conf.List || len(list.Items) == 0 {
		return "", nil, list.Pos.Errorf("each needs a list with at least one value, or the step would check nothing")
	}
	return name, list.Items, list.Pos.Wrap(topology.CheckName(name))
}

// forEach decodes a step once for each of its values, and hands it to use.
func (s *Site) forEach(n *conf.Node, use func(step *Step, item *conf.Node) error) error {
	name, values, err := s.eachOf(n)
	if err != nil {
		return err
	}
	if name != "" {
		defer func(outer *conf.Node) { s.Vars.Set(name, outer) }(s.Vars.Saved[name])
	}
	for _, value := range values {
		if value != nil {
			s.Vars.Set(name, value)
		}
		step, err := s.decodeStep(n)
		if err == nil {
			err = use(step, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
