// Package tcp is the protocol of a link that only copies bytes.
package tcp

import (
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Protocol is plain TCP.
var Protocol = &proto.Protocol{
	Protocol:    toxics.Protocol{Name: "tcp", Title: "plain TCP"},
	Schemes:     []proto.Scheme{{Name: "tcp"}, {Name: "tls", TLS: true}},
	NameOverTLS: "tls",
}
