package scaffold

import (
	"cmp"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// entry is where a user comes in over HTTP. Its service is empty in a stack that has no such place.
type entry struct {
	service, port string
	healthPath    string
	unpublished   bool
}

// entry prefers a caller that publishes a port, and then one that nothing calls.
func (w *wiring) entry() (best entry) {
	bestRank := -1
	for _, e := range w.edges {
		service := w.Services[e.caller]
		front := mainPort(service)
		speaksOther := schemeAt(service, front.number) != "http" && portOfImage(service.Image).number == front.number
		if e.links == nil || front.number == "" || speaksOther || !w.isOneContainer(e.caller) {
			continue
		}
		found, rank := entry{service: e.caller, port: front.number, unpublished: true}, 0
		for _, published := range service.Ports {
			if number(front.number).Equal(conf.Encode(published.Target)) {
				found.unpublished, rank = false, 2
			}
		}
		if !slices.ContainsFunc(w.edges, func(other *edge) bool { return other.callee == e.caller }) {
			rank++
		}
		if health := healthURL(service); health != nil && cmp.Or(health.Port(), "80") == front.number {
			found.healthPath = cmp.Or(health.EscapedPath(), "/")
		}
		if rank > bestRank {
			best, bestRank = found, rank
		}
	}
	return best
}

func (e entry) request() string {
	return "GET ${" + e.service + ".url}" + strings.ReplaceAll(cmp.Or(e.healthPath, "/"), "$", "$$")
}

func (e entry) healthy() checks {
	if e.healthPath != "" {
		return checks{Status: []string{"2xx", "3xx"}}
	}
	return checks{Status: []string{"2xx", "3xx", "4xx"}} // it may have nothing at /
}

func (e entry) advice() string {
	if e.service == "" {
		return "No service was seen to answer HTTP, so these cases fail unless each caller connects as it starts. Add a probe that does what a user does, and cases with faults."
	}
	return "Make the probe a request that needs these links. Then take out each optional, and expect what the user should be told."
}

type (
	replayKeys struct {
		Guards  string              `key:"guards"`
		Probe   step                `key:"probe"`
		Healthy checks              `key:"healthy"`
		Recover string              `key:"recover"`
		Cases   map[string]caseKeys `key:"cases"`
	}
	caseKeys struct {
		Fault  outage `key:"fault"`
		Expect checks `key:"expect"`
		Steps  []step `key:"steps"`
	}
	outage struct {
		Link     string `key:"link"`
		Down     bool   `key:"down"`
		Optional bool   `key:"optional"`
	}
	step struct {
		HTTP       string `key:"http"`
		Kill       string `key:"kill"`
		Start      string `key:"start"`
		Eventually string `key:"eventually"`
		Expect     checks `key:"expect"`
	}
	checks struct {
		Status []string `key:"status"`
		Within string   `key:"within"`
		Calls  calls    `key:"calls"`
	}
	calls struct {
		Link    string `key:"link"`
		AtLeast int    `key:"at_least"`
	}
)

// replay asks only what holds of any sound stack, since nothing tells which request needs which link.
func (w *wiring) replay(entry entry) *conf.Node {
	r := replayKeys{Guards: "Each service reaches its dependencies when it starts.", Cases: map[string]caseKeys{}}
	if entry.service != "" {
		r.Guards, r.Recover = "While a dependency is down the user gets an answer, and afterwards all is well again.", "30s"
		r.Probe, r.Healthy = step{HTTP: entry.request()}, entry.healthy()
	}
	for _, e := range w.edges {
		for _, l := range e.links {
			if entry.service != "" {
				r.Cases[l.name+"-down"] = caseKeys{Fault: outage{l.name, true, true}, Expect: checks{Within: "10s"}}
			} else if w.isOneContainer(e.caller) {
				r.Cases[e.caller+"-calls-"+e.callee] = caseKeys{Steps: []step{{Kill: e.caller}, {Start: e.caller}, {Eventually: "30s", Expect: checks{Calls: calls{l.name, 1}}}}}
			}
		}
	}
	return conf.Encode(r)
}
