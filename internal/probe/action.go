// Package probe does what a user would do: a request or a command.
package probe

import (
	"errors"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/topology"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Action is something that a user does and gets output from: a probe is one.
type Action struct {
	HTTP    *RequestLine        `key:"http" doc:"A request, such as GET ${edge.url}/peers. It is never retried, and follows no redirect"`
	Headers map[string]string   `key:"headers" doc:"The request's headers"`
	JSON    conf.Value          `key:"json" doc:"The request's body, as JSON"`
	Body    *string             `key:"body" doc:"The request's body, as text"`
	Files   map[string][]Upload `key:"files" doc:"The request's body, as multipart: field name to file"`
	Form    map[string]string   `key:"form" doc:"Form fields; URL-encoded unless there are files"`
	Run     *service.Command    `key:"run" doc:"A command: a list of arguments, or a string to split into words. No shell runs it"`
	Dir     conf.FilePath       `key:"dir" doc:"Where the command runs; the default is this file's folder"`
	topology.Variables
	Timeout time.Duration `key:"timeout" doc:"When to give up; the default is 2m"`
}

// HasOutput tells a request or a command from an empty action.
func (a *Action) HasOutput() bool { return a.HTTP != nil || a.Run != nil }

// Check refuses an action that contradicts itself.
func (a *Action) Check() error {
	if form := a.Files != nil || a.Form != nil; a.JSON.Node != nil && (a.Body != nil || form) || a.Body != nil && form {
		return errors.New("a request has one body: json, body, or files and form")
	}
	return toxics.CheckHeaders(a.Headers)
}

func (a *Action) String() string {
	if a.HTTP != nil {
		return a.HTTP.Method + " " + a.HTTP.URL
	}
	return a.Run.String()
}
