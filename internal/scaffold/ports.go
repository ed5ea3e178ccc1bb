package scaffold

import (
	"cmp"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/faultproxy/faultproxy/internal/protocols"
)

// port is one that a service listens on. Its scheme is empty where nothing says what is spoken there.
type port struct {
	number string
	scheme string
}

// imagePorts is for well-known images whose name is not a protocol's scheme.
var imagePorts = map[string]port{
	"nginx": {"80", "http"}, "httpd": {"80", "http"}, "caddy": {"80", "http"}, "wordpress": {"80", "http"},
	"elasticsearch": {"9200", ""}, "opensearch": {"9200", ""}, "minio": {"9000", "http"},
	"postgis": {"5432", "postgres"}, "pgvector": {"5432", "postgres"}, "timescaledb": {"5432", "postgres"}, "valkey": {"6379", "redis"},
	"mongo": {"27017", ""}, "rabbitmq": {"5672", ""}, "memcached": {"11211", ""}, "nats": {"4222", ""},
}

// portOfImage goes by the image's name, without its registry and its tag.
func portOfImage(image string) port {
	image, _, _ = strings.Cut(image, "@")
	name, _, _ := strings.Cut(path.Base(image), ":")
	if _, scheme, err := protocols.OfScheme(name); err == nil {
		return port{scheme.Port, scheme.Name}
	}
	return imagePorts[name]
}

var ownURL = regexp.MustCompile(`\b(?:http://(?:localhost|127\.0\.0\.1|0\.0\.0\.0)|localhost:\d+/)[^\s"'|;&)]*`)

// healthURL is the one that the service's health check fetches, or nil.
func healthURL(service types.ServiceConfig) *url.URL {
	if service.HealthCheck == nil {
		return nil
	}
	found := ownURL.FindString(strings.Join(service.HealthCheck.Test, " "))
	parsed, err := url.Parse("http://" + strings.TrimPrefix(found, "http://"))
	if found == "" || err != nil {
		return nil
	}
	return parsed
}

// statedPorts lists the TCP ports that the compose file gives a service.
func statedPorts(service types.ServiceConfig) (ports []port) {
	if health := healthURL(service); health != nil {
		ports = append(ports, port{cmp.Or(health.Port(), "80"), "http"})
	}
	for _, published := range service.Ports {
		if published.Protocol != "udp" {
			ports = append(ports, port{number: strconv.Itoa(int(published.Target))})
		}
	}
	for _, exposed := range service.Expose {
		if number := strings.TrimSuffix(exposed, "/tcp"); isPort(number) {
			ports = append(ports, port{number: number})
		}
	}
	return ports
}

func isPort(text string) bool {
	number, err := strconv.ParseUint(text, 10, 16)
	return err == nil && number > 0
}

// mainPort is where a caller that names no port most likely goes. Its number is empty if nothing tells.
func mainPort(service types.ServiceConfig) port {
	usual, stated := portOfImage(service.Image), statedPorts(service)
	// A web server's port is often moved; a database that publishes only another port still has its own.
	if usual.number != "" && (usual.scheme != "http" || len(stated) == 0) {
		return usual
	}
	return cmp.Or(stated...)
}

// schemeAt tells what a service speaks on a port, where its image or its health check shows that.
func schemeAt(service types.ServiceConfig, number string) string {
	known := append(statedPorts(service), portOfImage(service.Image), port{"80", "http"})
	if i := slices.IndexFunc(known, func(p port) bool { return p.number == number && p.scheme != "" }); i >= 0 {
		return known[i].scheme
	}
	return ""
}
