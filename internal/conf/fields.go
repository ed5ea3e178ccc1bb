package conf

import (
	"reflect"
	"slices"
	"strings"
	"sync"
)

// Field is a struct field tagged `key:"name[,short][,required]" doc:"..."`.
// A short field is the one that a bare value sets, as in `status: 429`.
// The fields of an embedded struct count as the outer struct's own.
type Field struct {
	Key      string
	Doc      string
	Short    bool
	Required bool
	Type     reflect.Type
	index    []int
}

var fieldCache sync.Map

// Fields lists the keys that a struct type takes.
func Fields(t reflect.Type) []Field {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.([]Field)
	}
	var fields []Field
	for _, f := range reflect.VisibleFields(t) {
		if tag := strings.Split(f.Tag.Get("key"), ","); tag[0] != "" {
			options := tag[1:]
			fields = append(fields, Field{tag[0], f.Tag.Get("doc"), slices.Contains(options, "short"), slices.Contains(options, "required"), f.Type, f.Index})
		}
	}
	fieldCache.Store(t, fields)
	return fields
}

// KeysOf lists the names of the keys that the struct T takes.
func KeysOf[T any]() []string { return keyNames(Fields(reflect.TypeFor[T]())) }

func keyNames(fields []Field) []string {
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.Key
	}
	return keys
}
