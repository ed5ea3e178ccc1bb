package probe

import (
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/secret"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/topology"
)

// DefaultTimeout is for an action that names none.
const DefaultTimeout = 2 * time.Minute

// Output is what a user got from a request or a command.
type Output struct {
	Status   int // 0 unless a reply came
	Header   http.Header
	Exit     *service.Exit // nil unless a command ran to its end
	Body     string        // a reply's body, or a command's standard output
	Stderr   string
	whole    *service.Capture // all of Body, however long
	Error    string           // the request itself failed, or time ran out
	TimedOut bool
	Cut      string // why the text is not whole, if it is not
	Elapsed  time.Duration
}

// Text is the body, or standard output and then standard error.
func (o *Output) Text() string {
	if o.Body == "" || o.Stderr == "" || strings.HasSuffix(o.Body, "\n") {
		return o.Body + o.Stderr
	}
	return o.Body + "\n" + o.Stderr
}

// Outcome is the status, the exit code or the error.
func (o *Output) Outcome() string {
	var parts []string
	if o.Status != 0 {
		parts = append(parts, fmt.Sprint("status ", o.Status))
	}
	if o.Exit != nil {
		parts = append(parts, o.Exit.String())
	}
	if o.Error != "" {
		parts = append(parts, "error: "+o.Error)
	}
	return strings.Join(parts, ", then ")
}

// Digest is the SHA-256 of the body or of standard output, or nil if not all of it came.
func (o *Output) Digest() *conf.Node {
	switch {
	case o.Cut != "" && o.Cut != tooLong:
		return nil
	case o.whole != nil:
		return conf.String(o.whole.SHA256())
	}
	return conf.String(fmt.Sprintf("%x", sha256.Sum256([]byte(o.Body))))
}

// Succeeded reports whether the output looks like success to a script.
func (o *Output) Succeeded() bool {
	return o.Error == "" && o.Status < http.StatusBadRequest && (o.Exit == nil || o.Exit.Code == 0)
}

// RequestLine is a method and a URL. The method may be left out for a GET.
type RequestLine struct{ Method, URL string }

var requestLine = regexp.MustCompile(`^(?:([A-Za-z]+) +)?((?:https?|h2c)://.+)$`)

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *RequestLine) UnmarshalText(text []byte) error {
	parts := requestLine.FindStringSubmatch(strings.TrimSpace(string(text)))
	if parts == nil {
		return errors.New("want a method and an http(s) URL, such as GET ${api.url}/peers; a link has one only if its upstream is written as http://host:port")
	}
	r.Method, r.URL = strings.ToUpper(cmp.Or(parts[1], http.MethodGet)), strings.ReplaceAll(parts[2], " ", "%20")
	_, err := url.Parse(r.URL)
	return errors.Unwrap(err) // the wrapper would repeat the URL, credentials and all
}

// Do carries the action out. An error means that it could not be tried at all.
func (a *Action) Do(ctx context.Context, c *topology.Instance) (*Output, error) {
	timeout := cmp.Or(a.Timeout, DefaultTimeout)
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	out, start := new(Output), time.Now()
	var err error
	if a.HTTP != nil {
		err = a.request(limited, c, out)
	} else {
		err = a.run(limited, c, out)
	}
	out.Elapsed = time.Since(start)
	if out.Error != "" && limited.Err() != nil {
		out.Error, out.TimedOut = "timed out after "+conf.FormatDuration(timeout), true
	}
	if out.Error != "" {
		out.Cut = "it did not finish"
	}
	return out, cmp.Or(ctx.Err(), err)
}

var tooLong = fmt.Sprintf("it is over the limit of %d MiB", service.MaxOutput>>20)

func (a *Action) run(ctx context.Context, c *topology.Instance, out *Output) error {
	command := *a.Run
	command.Dir = cmp.Or(string(a.Dir), command.Dir)
	if command.Env == nil {
		if err := c.Prepare(&command, a.Variables, ""); err != nil {
			return err
		}
	}
	result, err := c.Supervisor.Run(ctx, command)
	out.Body, out.Stderr = result.Stdout.String(), result.Stderr.String()
	out.whole = &result.Stdout
	if result.Stdout.Cut || result.Stderr.Cut {
		out.Cut = tooLong
	}
	switch {
	case err == nil:
		out.Exit = &result.Exit
	case ctx.Err() != nil:
		out.Error = err.Error()
	default:
		return fmt.Errorf("cannot run %s: %w", command, err)
	}
	return nil
}

func (a *Action) newRequest(ctx context.Context, c *topology.Instance) (*http.Request, error) {
	body, header := "", http.Header{"User-Agent": {"faultproxy"}}
	for name, value := range a.Form {
		secret.Learn(name, value)
	}
	switch {
	case a.JSON.Node != nil:
		body = a.JSON.JSON()
		header.Set("Content-Type", "application/json")
	case a.Body != nil:
		body = *a.Body
	case a.Files != nil:
		multipart, contentType, err := a.multipartBody()
		if err != nil {
			return nil, err
		}
		body = multipart
		header.Set("Content-Type", contentType)
	case a.Form != nil:
		form := url.Values{}
		for name, value := range a.Form {
			form.Set(name, value)
		}
		body = form.Encode()
		header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	request, err := http.NewRequestWithContext(ctx, a.HTTP.Method, a.HTTP.URL, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	for name, value := range a.Headers {
		header.Set(name, value)
		secret.Learn(name, value)
	}
	request.Header, request.Host = header, cmp.Or(header.Get("Host"), request.Host)
	if user := request.URL.User; user != nil && header.Get("Authorization") == "" {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	return request, nil
}

func (a *Action) request(ctx context.Context, c *topology.Instance, out *Output) error {
	request, err := a.newRequest(ctx, c)
	if err != nil {
		return err
	}
	port := cmp.Or(request.URL.Port(), map[string]string{"https": "443"}[request.URL.Scheme], "80")
	if link := c.Topology.StandInFor(request.URL.Hostname(), port); link != "" {
		return fmt.Errorf("an http step is not captured, so it would call the real %s and not link %s; use a run step", request.URL.Hostname(), link)
	}
	// A Transport resends only on a connection that it has used before, and this one never has.
	transport := &http.Transport{DisableKeepAlives: true, DisableCompression: true, TLSClientConfig: &tls.Config{RootCAs: c.Roots()}}
	if request.URL.Scheme == "h2c" {
		request.URL.Scheme, transport.Protocols = "http", new(http.Protocols)
		transport.Protocols.SetUnencryptedHTTP2(true)
	} else {
		transport.ForceAttemptHTTP2 = true
	}
	reply, err := transport.RoundTrip(request)
	if errors.Is(err, io.EOF) {
		err = errors.New("the connection closed with no reply (EOF)")
	}
	if err != nil {
		out.Error = err.Error()
		return nil
	}
	defer reply.Body.Close()
	out.Status, out.Header = reply.StatusCode, reply.Header
	out.readBody(reply)
	return nil
}

// readBody decodes as it reads, so that the digest covers a body of any length.
func (o *Output) readBody(reply *http.Response) {
	o.whole = new(service.Capture)
	wire := &watchedReader{Reader: reply.Body}
	if encoding := reply.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		unzip, err := gzip.NewReader(wire)
		if err == nil {
			_, err = io.Copy(o.whole, unzip)
		}
		if err != nil && !errors.Is(err, io.EOF) { // a body that is empty has nothing to decode
			o.Cut = "it is encoded as " + encoding + " and cannot be read"
		}
		_, _ = io.Copy(io.Discard, wire)
	} else {
		_, _ = io.Copy(o.whole, wire)
	}
	if wire.err != nil {
		o.Error = "the body was cut short: " + wire.err.Error()
	}
	o.Body = o.whole.String()
	if o.whole.Cut {
		o.Cut = cmp.Or(o.Cut, tooLong)
	}
}

// watchedReader keeps its first error, to tell a broken connection from a broken encoding.
type watchedReader struct {
	io.Reader
	err error
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if r.err == nil && !errors.Is(err, io.EOF) {
		r.err = err
	}
	return n, err
}

// Document is the body as JSON.
func (o *Output) Document() (conf.Document, error) {
	if o.Cut != "" {
		return "", errors.New("the output is incomplete: " + o.Cut)
	}
	doc, err := conf.ParseDocument([]byte(o.Body))
	if err != nil {
		return "", fmt.Errorf("the output is not JSON: %w", err)
	}
	return doc, nil
}
