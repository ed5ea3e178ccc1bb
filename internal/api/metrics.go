package api

import (
	"maps"
	"net/http"
	"strconv"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/journal"
)

var buckets = [...]float64{.001, .005, .025, .1, .25, 1, 2.5, 10, 60}

// stats counts exchanges as they end. No label comes from traffic, so a client cannot make them grow.
type stats struct {
	mu    sync.Mutex
	links map[string]*linkStats
}

type linkStats struct {
	totals
	outcomes map[outcome]uint64
	within   [len(buckets)]uint64
}

type totals struct {
	Requests uint64  `json:"requests"`
	Errors   uint64  `json:"errors"`  // requests that got a 4xx or 5xx, and exchanges that did not finish
	Seconds  float64 `json:"seconds"` // the sum of the requests' times
}

type outcome struct {
	class int // the status's first digit
	end   journal.End
}

func newStats(hub *hub.Hub) *stats {
	s := &stats{links: map[string]*linkStats{}}
	hub.Journal().Watch(s.count)
	return s
}

func (s *stats) count(e *journal.Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.links[e.Link]
	if l == nil {
		l = &linkStats{outcomes: map[outcome]uint64{}}
		s.links[e.Link] = l
	}
	if e.Failed() {
		l.Errors++
	}
	if !e.IsRequest() {
		return
	}
	l.Requests++
	l.Seconds += e.Seconds
	l.outcomes[outcome{min(e.Status/100, 9), e.End}]++
	for i, bound := range buckets {
		if e.Seconds <= bound {
			l.within[i]++
		}
	}
}

func (s *stats) snapshot(name string) (copied linkStats) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l := s.links[name]; l != nil {
		copied = *l
		copied.outcomes = maps.Clone(l.outcomes)
	}
	return copied
}

func (s *stats) totals(name string) totals { return s.snapshot(name).totals }

func (s *stats) forget(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.links, name)
}

var (
	requestsDesc    = prometheus.NewDesc("faultproxy_requests_total", "Requests that have ended.", []string{"link", "status", "end"}, nil)
	durationDesc    = prometheus.NewDesc("faultproxy_request_duration_seconds", "From a request's head to its end.", []string{"link"}, nil)
	hitsDesc        = prometheus.NewDesc("faultproxy_fault_hits_total", "Times that a fault took effect.", []string{"link", "kind"}, nil)
	activeDesc      = prometheus.NewDesc("faultproxy_faults_active", "Faults in place.", []string{"link"}, nil)
	connectionsDesc = prometheus.NewDesc("faultproxy_connections_open", "Open client connections.", []string{"link"}, nil)

	toxiproxyLabels = []string{"direction", "proxy", "listener", "upstream"}
	receivedDesc    = prometheus.NewDesc("toxiproxy_proxy_received_bytes_total", "Bytes read.", toxiproxyLabels, nil)
	sentDesc        = prometheus.NewDesc("toxiproxy_proxy_sent_bytes_total", "Bytes written.", toxiproxyLabels, nil)
)

// collector reads the hub at each scrape.
type collector struct{ *Server }

// Describe sends nothing, which tells Prometheus that the set of metrics varies.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	counter := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, value, labels...)
	}
	active := map[string]float64{}
	for _, f := range c.Hub.Faults() {
		if !f.Expired {
			active[f.Fault.Link]++
		}
	}
	links := c.Hub.Links()
	for _, l := range links {
		counts, within := c.stats.snapshot(l.Name), map[float64]uint64{}
		for o, n := range counts.outcomes {
			status := "none"
			if o.class > 0 {
				status = strconv.Itoa(o.class) + "xx"
			}
			counter(requestsDesc, float64(n), l.Name, status, string(o.end))
		}
		for i, bound := range buckets {
			within[bound] = counts.within[i]
		}
		out <- prometheus.MustNewConstHistogram(durationDesc, counts.Requests, counts.Seconds, within, l.Name)
		out <- prometheus.MustNewConstMetric(activeDesc, prometheus.GaugeValue, active[l.Name], l.Name)
		out <- prometheus.MustNewConstMetric(connectionsDesc, prometheus.GaugeValue, float64(l.Open), l.Name)
		for kind, n := range l.Hits {
			counter(hitsDesc, float64(n), l.Name, kind)
		}
		if c.ProxyMetrics {
			counter(receivedDesc, float64(l.FromClient), "upstream", l.Name, l.Listen, l.Upstream)
			counter(sentDesc, float64(l.ToUpstream), "upstream", l.Name, l.Listen, l.Upstream)
			counter(receivedDesc, float64(l.FromUpstream), "downstream", l.Name, l.Listen, l.Upstream)
			counter(sentDesc, float64(l.ToClient), "downstream", l.Name, l.Listen, l.Upstream)
		}
	}
}

func (s *Server) metricsHandler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{s})
	if s.RuntimeMetrics {
		registry.MustRegister(collectors.NewGoCollector(), collectors.NewBuildInfoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	}
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}
