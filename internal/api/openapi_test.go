package api

import (
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gorilla/mux"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/apiclient"
	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// routes lists the router's calls, such as "GET /v1/links/{name}".
func (r *v1Rig) routes() (calls []string) {
	require.NoError(r.t, r.router.Walk(func(route *mux.Route, _ *mux.Router, _ []*mux.Route) error {
		path, _ := route.GetPathTemplate()
		methods, err := route.GetMethods()
		for _, method := range methods {
			calls = append(calls, method+" "+path)
		}
		return err
	}))
	return calls
}

// contract holds JSON to the OpenAPI file, and notes which properties it has met.
type contract struct {
	t   *testing.T
	doc *conf.Node
	met map[*conf.Node]bool
}

func readContract(r *v1Rig) contract {
	doc, err := conf.Parse("openapi.yaml", []byte(r.must(200, "GET /v1/openapi.yaml", "")))
	require.NoError(r.t, err)
	return contract{r.t, doc, map[*conf.Node]bool{}}
}

func (c contract) operations() map[string]*conf.Node {
	all := map[string]*conf.Node{}
	for _, path := range c.doc.Get("paths").Pairs {
		_, methods := path.Value.Split("parameters")
		for _, method := range methods.Pairs {
			all[strings.ToUpper(method.Key.Text)+" "+path.Key.Text] = method.Value
		}
	}
	return all
}

func (c contract) resolve(n *conf.Node) *conf.Node {
	if ref := n.Get("$ref"); ref != nil {
		n = c.doc
		for _, key := range strings.Split(ref.Text, "/")[1:] {
			n = n.Get(key)
		}
		require.NotNil(c.t, n, ref.Text)
	}
	return n
}

func (c contract) checkBody(where string, message *conf.Node, body string) {
	schema := c.resolve(message).Get("content").Get("application/json").Get("schema")
	if value, err := conf.ParseJSON([]byte(body)); assert.Equal(c.t, schema != nil, err == nil, "%s: is it JSON?", where) && err == nil {
		c.check(where, schema, value)
	}
}

func (c contract) check(where string, schema, value *conf.Node) {
	schema = c.resolve(schema)
	if schema.Get("type") == nil {
		return
	}
	shapes := map[string]string{"object": `^\{`, "array": `^\[`, "string": `^"`, "boolean": `^(true|false)$`, "integer": `^\d+$`, "number": `^\d`}
	assert.Regexp(c.t, shapes[schema.Get("type").Text], value.JSON(), where)
	for _, name := range schema.Get("required").Each() {
		assert.Contains(c.t, value.Keys(), name.Text, where)
	}
	for _, item := range value.Items {
		c.check(where+"[]", schema.Get("items"), item)
	}
	for _, p := range value.Pairs {
		at := where + "." + p.Key.Text
		if property := schema.Get("properties").Get(p.Key.Text); property != nil {
			c.met[property] = true
			c.check(at, property, p.Value)
		} else if others := schema.Get("additionalProperties"); others != nil {
			c.check(at, others, p.Value)
		} else {
			assert.Nil(c.t, schema.Get("properties"), "%s is not described", at)
		}
	}
}

func TestOpenAPIHasExactlyTheRoutes(t *testing.T) {
	r := newV1Rig(t, Options{})
	ours := slices.DeleteFunc(r.routes(), func(call string) bool {
		return slices.Contains([]string{"proxies", "populate", "reset", "version"}, strings.Split(call, "/")[1])
	})
	assert.ElementsMatch(t, ours, slices.Collect(maps.Keys(readContract(r).operations())))
}

func TestOpenAPIDescribesTheRealReplies(t *testing.T) {
	r := newV1Rig(t, Options{
		Hub:      hub.New(1, journal.New(1)),
		Profiles: map[string][]toxics.Fault{"twice": {toxics.New("cp", &toxics.Duplicate{})}},
		Topology: func() apiclient.Topology {
			return apiclient.Topology{Services: []apiclient.Service{{Name: "app"}}, Uses: map[string][]string{"app": {"cp"}}, Values: map[string]*conf.Node{}}
		},
	})
	c := readContract(r)
	operations := c.operations()
	uncalled := maps.Clone(operations)
	call := func(status int, route, body string) {
		delete(uncalled, route)
		reply := r.must(status, strings.NewReplacer("{name}", "b", "{id}", "1", "{scope}", "s").Replace(route), body)
		response := strconv.Itoa(status)
		if status >= 400 {
			response = "default"
		}
		c.checkBody(route, operations[route].Get("responses").Get(response), reply)
		if body != "" {
			c.checkBody(route+" request", operations[route].Get("requestBody"), body)
		}
	}
	call(201, "POST /v1/links", `{"name": "a", "stub": {"/": "x"}, "listen": "0", "rewrite": {"host": "a"}}`)
	call(201, "POST /v1/links", `{"name": "b", "upstream": "`+r.cp+`", "tls": true, "upstream_tls": {"insecure": true}}`)
	require.NoError(t, r.Hub.StartCapturing(hub.Capturing{}))
	call(201, "POST /v1/links", `{"name": "shop", "capture": "shop.example.com"}`)
	call(201, "POST /v1/faults", `"twice"`)
	call(201, "POST /v1/scopes", `{"name": "s", "baggage": true, "ttl": "1h", "faults": [], "digests": [{"link": "a", "path": "$.a", "key": "k"}]}`)
	call(201, "POST /v1/scopes/{scope}/faults", `{"link": "cp", "reset": true, "for": "1ms"}`)
	require.Eventually(t, func() bool { return r.Hub.Faults()[1].Expired }, v1Patience, v1Patience/5000)
	for range 2 {
		r.send(r.cp, "POST /", "body")
	}
	call(200, "GET /v1/journal", "")
	r.Hub.Journal().Begin(&journal.Entry{
		Link: "cp", From: "app", To: "a:80", Note: "a note", ReplyType: "text/plain", Code: "40001", UpstreamCode: journal.OK, RepeatCode: journal.OK, Stopped: true, HTTP2: true, Digests: []string{"a"}, NamesUpstream: true,
		Target: "/?client_token=a", Effect: journal.Pending, Others: []string{"a"}, Parts: []journal.Part{{Text: "a", Effect: journal.Pending}},
	})
	pooled, err := net.Dial("tcp", strings.TrimPrefix(r.cp, "http://"))
	require.NoError(t, err)
	defer pooled.Close()
	require.Eventually(t, func() bool { l, _ := r.Hub.Link("cp"); return l.Connections == 3 }, v1Patience, v1Patience/5000)
	call(201, "POST /v1/faults", `{"link": "cp", "down": true}`)
	for route := range operations {
		if strings.HasPrefix(route, "GET ") && route != "GET /v1/journal/stream" {
			call(200, route, "")
		}
	}
	for _, route := range []string{"POST /v1/scopes/{scope}/renew", "DELETE /v1/faults/{id}", "DELETE /v1/scopes/{scope}", "DELETE /v1/faults"} {
		call(200, route, "")
	}
	call(204, "DELETE /v1/links/{name}", "")
	call(404, "GET /v1/links/{name}", "")
	assert.Equal(t, []string{"GET /v1/journal/stream"}, slices.Collect(maps.Keys(uncalled)))
	for _, schema := range c.doc.Get("components").Get("schemas").Pairs {
		properties := schema.Value.Get("properties")
		for _, name := range properties.Keys() {
			assert.True(t, c.met[properties.Get(name)], "no message had %s.%s", schema.Key.Text, name)
		}
	}
}
