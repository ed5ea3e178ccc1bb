package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
)

type config struct {
	addr       string
	dataDir    string
	orgID      string
	adminToken string
	cpURL      *url.URL
	canvasURL  *url.URL        // nil when there is no canvas
	database   *pgxpool.Config // nil when the store is dataDir
	redis      *redis.Options  // nil when there is no cache

	peersDeadline    time.Duration // a whole peer lookup, retries included
	upstreamDeadline time.Duration // a whole registration or proxied request
	storageDeadline  time.Duration // one operation on the database or the cache
	retryWait        time.Duration // before the first retry; doubles after that

	bug bug
}

// loadConfig reports every bad setting at once.
func loadConfig(getenv func(string) string) (config, error) {
	env := settings{get: getenv}
	if getenv("TENANT_ENV") == "production" {
		env.require("SECRETS_ENCRYPTION_KEY", "when TENANT_ENV is production")
	}
	env.require("CP_UPSTREAM_URL", "to reach the control plane")
	chosen, bugErr := parseBug(getenv("TENANT_BUG"))
	cfg := config{
		addr:             net.JoinHostPort(cmp.Or(getenv("HOST"), "127.0.0.1"), cmp.Or(getenv("PORT"), "8080")),
		dataDir:          cmp.Or(getenv("DATA_DIR"), "data"),
		orgID:            getenv("TENANT_ORG_ID"),
		adminToken:       getenv("ADMIN_TOKEN"),
		cpURL:            env.url("CP_UPSTREAM_URL"),
		canvasURL:        env.url("CANVAS_PROXY_URL"),
		database:         parseSecret(&env, "DATABASE_URL", "postgres://", pgxpool.ParseConfig),
		redis:            parseSecret(&env, "REDIS_URL", "redis://", redis.ParseURL),
		storageDeadline:  env.duration("STORAGE_DEADLINE", "5s"),
		peersDeadline:    env.duration("PEERS_DEADLINE", "10s"),
		upstreamDeadline: env.duration("UPSTREAM_DEADLINE", "10s"),
		retryWait:        env.duration("RETRY_WAIT", "250ms"),
		bug:              chosen,
	}
	return cfg, errors.Join(append(env.problems, bugErr)...)
}

type settings struct {
	get      func(string) string
	problems []error
}

func (s *settings) require(name, why string) {
	if s.get(name) == "" {
		s.problems = append(s.problems, fmt.Errorf("%s must be set %s", name, why))
	}
}

func (s *settings) url(name string) *url.URL {
	if s.get(name) == "" {
		return nil
	}
	u, err := url.Parse(s.get(name))
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		s.problems = append(s.problems, fmt.Errorf("%s must be an http:// or https:// URL", name))
	}
	return u
}

// parseSecret drops the parser's error, which may quote the password.
func parseSecret[T any](s *settings, name, scheme string, parse func(string) (*T, error)) *T {
	if s.get(name) == "" {
		return nil
	}
	parsed, err := parse(s.get(name))
	if err != nil {
		s.problems = append(s.problems, fmt.Errorf("%s must be a valid %s URL", name, scheme))
	}
	return parsed
}

func (s *settings) duration(name, fallback string) time.Duration {
	d, err := time.ParseDuration(cmp.Or(s.get(name), fallback))
	if err != nil || d <= 0 {
		s.problems = append(s.problems, fmt.Errorf("%s must be a positive duration such as %s, not %q", name, fallback, s.get(name)))
	}
	return d
}
