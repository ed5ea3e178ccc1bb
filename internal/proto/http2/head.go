package http2

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http2/hpack"

	"github.com/faultproxy/faultproxy/internal/proto/web"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// onlyInHTTP1 is the headers that make an HTTP/2 message malformed.
var onlyInHTTP1 = []string{"connection", "keep-alive", "proxy-connection", "upgrade"}

func statusHead(status int) headers {
	return headers{fields: []hpack.HeaderField{{Name: ":status", Value: strconv.Itoa(status)}}}
}

func (h headers) get(name string) string {
	for _, field := range h.fields {
		if field.Name == name {
			return field.Value
		}
	}
	return ""
}

// each yields the headers as HTTP/1 names them.
func (h headers) each(yield func(name, value string) bool) {
	for _, field := range h.fields {
		if field.Name == ":authority" {
			field.Name = "host"
		}
		if !field.IsPseudo() && !yield(field.Name, field.Value) {
			return
		}
	}
}

func (h headers) header() http.Header {
	header := make(http.Header, len(h.fields))
	for name, value := range h.each {
		header.Add(name, value)
	}
	return header
}

func (h headers) lines() string {
	lines := make([]byte, 0, 512)
	for name, value := range h.each {
		lines = append(append(append(append(lines, name...), ": "...), value...), '\n')
	}
	return string(lines)
}

// grpcCode names the gRPC status that the head carries, if any.
func (h headers) grpcCode() string {
	code, err := strconv.Atoi(h.get("grpc-status"))
	if err != nil {
		return ""
	}
	return toxics.GRPCCode(code).String()
}

// edited returns the head with changes made. Every other field keeps its place.
func (h headers) edited(changes []web.HeaderChange) headers {
	fields := slices.Clone(h.fields)
	for _, change := range changes {
		name := strings.ToLower(change.Name)
		if name == "host" && h.get(":authority") != "" {
			name = ":authority"
		}
		named := func(field hpack.HeaderField) bool { return field.Name == name }
		at := slices.IndexFunc(fields, named)
		fields = slices.DeleteFunc(fields, named)
		if at < 0 && name[0] == ':' || slices.Contains(onlyInHTTP1, name) {
			continue
		} else if at < 0 {
			at = len(fields)
		}
		for i, value := range change.Values {
			fields = slices.Insert(fields, at+i, hpack.HeaderField{Name: name, Value: value})
		}
	}
	return headers{fields, h.end}
}
