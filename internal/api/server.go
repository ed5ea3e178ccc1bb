// Package api serves a hub over HTTP.
// Nothing in it starts a process or reads a file.
package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/gorilla/mux"

	"github.com/faultproxy/faultproxy/internal/apiclient"
	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/secret"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// The limits of the API.
const (
	MaxRequest       = 8 << 20 // bytes of a request's body
	maxValues        = 250_000 // of JSON in it
	largeCallsAtOnce = 4
)

// Options configure a Server.
type Options struct {
	Hub      *hub.Hub
	Profiles map[string][]toxics.Fault
	Topology func() apiclient.Topology // nil unless the hub belongs to one

	Log *slog.Logger

	Host         string // where a link listens if it names no address
	Token        string
	AllowedHosts []string

	ProxyMetrics, RuntimeMetrics bool
}

// Server is the API's handler.
type Server struct {
	Options
	router     *mux.Router
	proxies    *proxies
	stats      *stats
	largeCalls chan struct{} // has a token for each that is being answered
	boot       string
}

// New builds the routes.
func New(o Options) *Server {

	s := &Server{Options: o, boot: requestID(), router: mux.NewRouter().UseEncodedPath().SkipClean(true), stats: newStats(o.Hub), largeCalls: make(chan struct{}, largeCallsAtOnce)}
	s.proxies = &proxies{hub: o.Hub, host: o.Host, toxics: map[string][]*toxic{}}
	s.routeToxiproxy()
	s.routeV1()
	s.router.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { writePage(w, http.StatusOK) }).Methods(http.MethodGet)
	s.router.Handle("/metrics", s.metricsHandler()).Methods(http.MethodGet)
	s.handle(http.MethodGet, "/healthz", http.StatusOK, reply(func(*http.Request) (map[string]string, error) {
		return map[string]string{"status": "ok"}, nil
	}))
	s.router.NotFoundHandler = s.refusing(http.StatusNotFound, "no such route")
	s.router.MethodNotAllowedHandler = s.refusing(http.StatusMethodNotAllowed, "this route does not take that method")
	return s
}

// ServeHTTP guards every request, whether or not it has a route.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set(apiclient.BootHeader, s.boot)
	w.Header().Set("X-Toxiproxy-Request-Id", requestID())
	if err := s.admit(w, r); err != nil && isPage(r) && asRefusal(err).Status == http.StatusUnauthorized {
		writePage(w, http.StatusUnauthorized) // it holds no data, and asks for the token
		return
	} else if err != nil {
		s.fail(w, r, err)
		return
	}
	r.Body = http.MaxBytesReader(w, r.Body, MaxRequest)
	if r.Method != http.MethodGet {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Minute))
	}
	if isLarge(r) {
		select {
		case s.largeCalls <- struct{}{}:
			defer func() { <-s.largeCalls }()
		case <-r.Context().Done():
			return
		}
	}
	s.router.ServeHTTP(w, r)
}

// isLarge tells the calls that may take much memory, which wait their turn.
func isLarge(r *http.Request) bool {
	if r.URL.Path == "/v1/journal" && r.URL.Query().Has("limit") {
		limit, _ := strconv.Atoi(r.URL.Query().Get("limit"))
		return limit == 0 || limit > defaultLimit
	}
	return r.ContentLength < 0 || r.ContentLength > 64<<10 && r.ContentLength <= MaxRequest
}

// endpoint returns a reply's body. The body is written only afterwards, so
// that no lock is ever held while a caller is slow to read.
type endpoint func(*http.Request) ([]byte, error)

func reply[T any](answer func(*http.Request) (T, error)) endpoint {
	return func(r *http.Request) ([]byte, error) {
		value, err := answer(r)
		if err != nil {
			return nil, err
		}
		return marshal(value)
	}
}

func marshal[T any](value T) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return out.Bytes(), err
}

func (s *Server) handle(method, path string, status int, answer endpoint) {
	s.router.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		body, err := answer(r)
		if err != nil {
			s.fail(w, r, err)
			return
		}
		s.write(w, r, status, body)
	}).Methods(method)
}

func (s *Server) write(w http.ResponseWriter, r *http.Request, status int, body []byte) {
	level := slog.LevelDebug
	if r.Method != http.MethodGet && !isRenewal(r) {
		level = slog.LevelInfo
	}
	s.Log.Log(r.Context(), level, "api", "method", r.Method, "path", secret.Hide(r.URL.Path), "status", status, "client", r.RemoteAddr)
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Minute))
	if status != http.StatusNoContent {
		w.Header().Set("Content-Type", "application/json")
	}
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

func refuse(status int, format string, args ...any) *apiclient.Error {
	return &apiclient.Error{Message: fmt.Sprintf(format, args...), Status: status}
}

func asRefusal(err error) *apiclient.Error {
	if refusal, ok := errors.AsType[*apiclient.Error](err); ok {
		return refusal
	}
	status := http.StatusInternalServerError
	for reason, code := range map[error]int{
		hub.ErrInvalid: http.StatusBadRequest, hub.ErrNotFound: http.StatusNotFound,
		hub.ErrExists: http.StatusConflict, hub.ErrLimit: http.StatusTooManyRequests,
	} {
		if errors.Is(err, reason) {
			status = code
		}
	}
	return refuse(status, "%s", err)
}

func (s *Server) fail(w http.ResponseWriter, r *http.Request, err error) {
	refusal := *asRefusal(err)
	refusal.Message = secret.Hide(refusal.Message)
	body, _ := marshal(refusal) // two plain fields always encode
	s.write(w, r, refusal.Status, body)
}

func (s *Server) refusing(status int, message string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.fail(w, r, refuse(status, "%s", message)) })
}

func readBody(r *http.Request) ([]byte, error) {
	tooLarge := refuse(http.StatusRequestEntityTooLarge, "the request is over the limit of %d MiB", MaxRequest>>20)
	if r.ContentLength > MaxRequest {
		return nil, tooLarge
	}
	body, err := io.ReadAll(r.Body)
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge
	}
	if conf.CountValues(body) > maxValues {
		return nil, refuse(http.StatusRequestEntityTooLarge, "the request is over the limit of %d JSON values; a large body can be given as text", maxValues)
	}
	return body, badBody(err)
}

func badBody(err error) error {
	if err == nil {
		return nil
	}
	return refuse(http.StatusBadRequest, "bad request body: %s", err)
}

func param(r *http.Request, name string) string {
	value, _ := url.PathUnescape(mux.Vars(r)[name]) // net/http has refused bad escapes
	return value
}
