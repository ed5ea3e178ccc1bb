package apiclient

import "github.com/faultproxy/faultproxy/internal/conf"

// Topology is what a server that was started on a faultproxy.yaml tells of it.
type Topology struct {
	Services []Service `json:"services"`
	// Uses gives, for each link and service, those whose address it was given.
	Uses map[string][]string `json:"uses"`
	// Seeded is whether it has run a setup.
	Seeded bool `json:"seeded"`
	// Values is what the setup saved, apart from credentials.
	Values map[string]*conf.Node `json:"values"`
}

// Service is one of a server's services.
type Service struct {
	Name    string `json:"name"`
	Addr    string `json:"addr"`
	Running bool   `json:"running"`
}
