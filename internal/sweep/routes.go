package sweep

import (
	"regexp"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/probe"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/secret"
)

var numbered = regexp.MustCompile(`^(\d+|[A-Za-z]{1,12}[-_]\d+|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})$`)

func looksLikeID(segment string) bool {
	return numbered.MatchString(segment) || slices.ContainsFunc(strings.FieldsFunc(segment, func(r rune) bool { return strings.ContainsRune("-_.:", r) }), probe.IsID)
}

// route is a request's method and the segments of its path or key, with * for each id.
type route struct {
	link, from, method string
	segments           []string
	sort               *proto.Calls
}

func (r route) with(i int, segment string) route {
	r.segments = slices.Clone(r.segments)
	r.segments[i] = segment
	return r
}

func (r route) target() string { return strings.Join(r.segments, r.sort.Separator) }

func (r route) key() string { return r.link + " " + r.from + " " + r.method + " " + r.target() }

var (
	maskedSegment = regexp.MustCompile(`[^/ ]*\x00[^/]*`)
	maskedKeyPart = regexp.MustCompile(`[^: ]*\x00[^:]*`)
)

// withoutSecrets takes a credential in a call for an id, so that none gets into a name, a baseline or a replay.
func withoutSecrets(call string) string {
	if strings.HasPrefix(call, journal.SQL+" ") {
		return secret.Hide(call)
	}
	method, target, _ := strings.Cut(call, " ")
	segments := "*"
	marked := secret.Replace(target, func(credential string) string {
		if strings.Contains(credential, "/") {
			segments = "**"
		}
		return "\x00"
	})
	if strings.HasPrefix(target, "/") {
		return method + " " + maskedSegment.ReplaceAllString(marked, segments)
	}
	return strings.TrimSpace(method + " " + maskedKeyPart.ReplaceAllString(marked, "*"))
}

func (s *sweeper) routeOf(e journal.Entry, d *proto.Calls, saved []string) route {
	if d.Subject != nil {
		e.Target = d.Subject(e.Target)
	}
	_, target, _ := strings.Cut(withoutSecrets(e.Call()), " ")
	r := route{e.Link, s.callerOf(e), e.Method, []string{target}, d}
	if d.Separator == "" {
		return r
	}
	r.segments = strings.Split(target, d.Separator)
	for i, segment := range r.segments {
		if segment != "" && (looksLikeID(segment) || slices.Contains(saved, segment)) {
			r.segments[i] = "*"
		}
	}
	return r
}

// generalize also puts * where a segment differs from run to run, or among many calls of one run.
func generalize(runs [][]route) {
	const manySiblings = 8
	type place struct {
		key string
		at  int
	}
	runsWith, siblings := map[string]map[int]bool{}, map[place]map[string]bool{}
	for n, routes := range runs {
		for _, r := range routes {
			if runsWith[r.key()] == nil {
				runsWith[r.key()] = map[int]bool{}
			}
			runsWith[r.key()][n] = true
			for i := range r.segments {
				p := place{r.with(i, "*").key(), i}
				if siblings[p] == nil {
					siblings[p] = map[string]bool{}
				}
				siblings[p][r.key()] = true
			}
		}
	}
	for _, routes := range runs {
		for n, r := range routes {
			for i := len(r.segments) - 1; i > 0; i-- {
				alike, passing := siblings[place{r.with(i, "*").key(), i}], 0
				for key := range alike {
					if len(runsWith[key]) < len(runs) || key == r.with(i, "*").key() {
						passing++
					}
				}
				if len(alike) >= manySiblings && i > 1 || passing > 1 && len(runsWith[r.key()]) < len(runs) {
					routes[n] = r.with(i, "*")
					break
				}
			}
		}
	}
}
