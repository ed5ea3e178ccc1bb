package scaffold

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/compose-spec/compose-go/v2/template"

	"github.com/faultproxy/faultproxy/internal/secret"
)

// The service that runs the links, and its API's port.
const (
	server  = "faultproxy"
	apiPort = "8474"
)

// link listens on a port of the server's container.
type link struct {
	name, listen string
	callee       string
	port
}

// wiring is how each edge of a stack comes to cross a link.
type wiring struct {
	*stack
	edges     []*edge
	links     map[string]*link             // by the port that each listens on
	variables map[string]map[string]string // for each caller, those that are changed
}

// wire gives the callees' own ports to the edges that can use no other, and then a free one to each of the rest.
func wire(s *stack) *wiring {
	w := &wiring{stack: s, edges: s.edges(), links: map[string]*link{}, variables: map[string]map[string]string{}}
	for _, e := range w.edges {
		if e.ports() == nil {
			e.skipped = "nothing gives " + e.callee + "'s port; add it under expose"
		} else if !w.canRewrite(e) {
			w.alias(e)
		}
	}
	for _, e := range w.edges {
		if e.skipped == "" && !e.aliased {
			w.rewrite(e)
		}
	}
	return w
}

func (w *wiring) alias(e *edge) {
	for _, p := range e.ports() {
		if taken := w.links[p.number]; p.number == apiPort || taken != nil && taken.callee != e.callee {
			e.skipped = "the server's port " + p.number + " is taken; put the address in a variable that has no password written out"
			return
		}
	}
	e.aliased = true
	for _, p := range e.ports() {
		if shared := w.links[p.number]; shared != nil {
			shared.name, e.links = w.newName("to-"+e.callee, shared), append(e.links, shared)
			if shared.scheme != p.scheme {
				shared.scheme = "tcp"
			}
		} else {
			w.addLink(e, p, p.number)
		}
	}
}

func (w *wiring) addLink(e *edge, to port, listen string) {
	l := &link{listen: listen, callee: e.callee, port: to}
	l.name = w.newName(e.caller+"-to-"+e.callee, l)
	w.links[listen], e.links = l, append(e.links, l)
}

func (w *wiring) newName(wanted string, own *link) string {
	name := strings.ReplaceAll(wanted, ".", "-")
	for w.hosts[name] != "" || slices.ContainsFunc(slices.Collect(maps.Values(w.links)), func(l *link) bool { return l != own && l.name == name }) {
		name += "-" + own.number
	}
	return name
}

var plainReference = regexp.MustCompile(`\$\{\w+(:?\?[^}]*)?\}|\$\w+`)

// canRewrite reports that every mention is in a variable which can be written again with no credential in it.
func (w *wiring) canRewrite(e *edge) bool {
	return !slices.ContainsFunc(e.mentions, func(m mention) bool {
		if m.variable == "" || m.overTLS { // a certificate is for the callee's name
			return true
		} else if m.portVariable != "" {
			return false
		}
		typed, value := w.typed[e.caller][m.variable], *w.Services[e.caller].Environment[m.variable]
		literal := plainReference.ReplaceAllString(typed, secret.Mask)
		result, err := template.Substitute(m.redirect(typed, "1"), w.Environment.Resolve)
		return err != nil || result == value || result != m.redirect(value, "1") || secret.Named(m.variable) || secret.HideForms(literal) != literal
	})
}

func (w *wiring) rewrite(e *edge) {
	if w.variables[e.caller] == nil {
		w.variables[e.caller] = map[string]string{}
	}
	changed := w.variables[e.caller]
	for _, p := range e.ports() {
		listen := w.freePort()
		w.addLink(e, p, listen)
		for _, m := range e.mentions {
			text, again := changed[m.variable]
			switch {
			case m.number != p.number:
			case m.portVariable != "":
				changed[m.variable], changed[m.portVariable] = server, listen
			case again:
				changed[m.variable] = m.redirect(text, listen)
			default:
				changed[m.variable] = m.redirect(w.typed[e.caller][m.variable], listen)
			}
		}
	}
}

func (w *wiring) freePort() string {
	number := 9001
	for w.links[strconv.Itoa(number)] != nil {
		number++
	}
	return strconv.Itoa(number)
}

func (e *edge) String() string {
	var names []string
	for _, l := range e.links {
		name := l.name
		if l.scheme == "tcp" {
			name += " (plain TCP)"
		}
		names = append(names, name)
	}
	how := "link " + strings.Join(names, ", ")
	if e.skipped != "" {
		how = "NO LINK: " + e.skipped
	} else if e.aliased {
		how += ", by an alias"
	}
	return fmt.Sprintf("%s -> %s (%s): %s", e.caller, e.callee, e.evidence(), how)
}
