package hosts

import (
	"fmt"
	"net"
	"net/netip"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var hostPattern = regexp.MustCompile(`^(\*|(\*\.)?[\w-]+(\.[\w-]+)*\.?)?$`)

// Check refuses a text that is no pattern.
func Check(pattern string) error {
	host, port := split(pattern)
	_, portErr := strconv.ParseUint(port, 10, 16)
	_, addrErr := netip.ParseAddr(strings.Trim(host, "[]"))
	if IsPath(pattern) || host+port != "" && (port == "" || portErr == nil) && (addrErr == nil || hostPattern.MatchString(host)) {
		return nil
	}
	return fmt.Errorf("%q names no destination: write HOST, HOST:PORT, :PORT, *.DOMAIN, * or a socket's whole path", pattern)
}

func split(pattern string) (host, port string) {
	host, port, err := net.SplitHostPort(pattern)
	if err != nil {
		return pattern, ""
	}
	return host, port
}

// Host is the host that a pattern or a name gives, or "".
func Host(pattern string) string {
	if IsPath(pattern) {
		return ""
	}
	host, _ := split(pattern)
	return host
}

// Covers reports whether a pattern takes in the destination with this name.
func Covers(pattern, name string) bool {
	switch {
	case name == "":
		return false
	case pattern == "*", pattern == name:
		return true
	case IsPath(pattern) || IsPath(name):
		matched, _ := path.Match(pattern, name)
		return matched || path.Base(pattern) == path.Base(name) && sameFile(pattern, name)
	case pattern == AnyOwnPort:
		return HasPickedPort(name)
	}
	wantedHost, wantedPort := split(pattern)
	host, port := split(name)
	return port != "" && (wantedPort == "" || wantedPort == port) && (wantedHost == "" || CoversHost(pattern, host))
}

// AnyCovers reports whether one of the patterns does.
func AnyCovers(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return Covers(pattern, name) })
}

// CoversHost reports whether a pattern names a host, whatever its port.
func CoversHost(pattern, host string) bool {
	wanted := Host(pattern)
	if suffix, wild := strings.CutPrefix(wanted, "*"); wild {
		return strings.HasSuffix(host, strings.ToLower(strings.TrimSuffix(suffix, ".")))
	}
	wanted = Canonical(wanted)
	return wanted == host || slices.ContainsFunc(searchDomains(), func(domain string) bool { return wanted+"."+strings.TrimSuffix(domain, ".") == host })
}

func sameFile(a, b string) bool {
	realA, errA := filepath.EvalSymlinks(a)
	realB, errB := filepath.EvalSymlinks(b)
	return errA == nil && errB == nil && realA == realB
}
