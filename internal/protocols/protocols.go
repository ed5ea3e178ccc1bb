// Package protocols is the table of what links can speak.
package protocols

import (
	"slices"
	"sync"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/proto/http1"
	"github.com/faultproxy/faultproxy/internal/proto/http2"
	"github.com/faultproxy/faultproxy/internal/proto/mysql"
	"github.com/faultproxy/faultproxy/internal/proto/postgres"
	"github.com/faultproxy/faultproxy/internal/proto/redis"
	"github.com/faultproxy/faultproxy/internal/proto/tcp"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// table has one line for each protocol. Of two with the same scheme, the first has it.
var table = []*proto.Protocol{
	tcp.Protocol,
	http1.Protocol,
	http2.Protocol,
	postgres.Protocol,
	mysql.Protocol,
	redis.Protocol,
}

// All lists each protocol, and then each as a link speaks it that ends TLS.
var All = sync.OnceValue(func() []*proto.Protocol {
	all := slices.Clone(table)
	for _, p := range table {
		all = append(all, p.OverTLS())
	}
	return all
})

// Named returns a protocol by the name that the API gives it. One that only a newer server knows is taken for plain TCP.
func Named(name string) *proto.Protocol {
	return All()[max(slices.IndexFunc(All(), func(p *proto.Protocol) bool { return p.Name == name }), 0)]
}

// OfScheme returns the protocol of a URL.
func OfScheme(name string) (*proto.Protocol, proto.Scheme, error) {
	var known []string
	for _, p := range table {
		for _, scheme := range p.Schemes {
			if scheme.Name == name {
				return p, scheme, nil
			}
			known = append(known, scheme.Name)
		}
	}
	return nil, proto.Scheme{}, conf.Unknown("scheme", name, known)
}

// Recognize tells a protocol by a client's first bytes, or by an upstream's. What none takes is plain TCP.
func Recognize(request, greeting []byte) *proto.Protocol {
	return table[max(0, slices.IndexFunc(table, func(p *proto.Protocol) bool {
		return p.Opens != nil && p.Opens(request) || p.Greets != nil && p.Greets(greeting)
	}))]
}

// IsQuestion tells first bytes that come before the real opening, as Postgres's request for TLS does.
func IsQuestion(request []byte) bool {
	return slices.ContainsFunc(table, func(p *proto.Protocol) bool { return p.Asks != nil && p.Asks(request) })
}

// Captured stands for what a captured link may turn out to speak: it takes every fault.
var Captured = sync.OnceValue(func() *proto.Protocol {
	all := toxics.Protocol{Name: tcp.Protocol.Name, Title: "captured", TLS: true, Captured: true}
	for _, p := range table {
		all.Levels, all.MatchKeys = append(all.Levels, p.Levels...), append(all.MatchKeys, p.MatchKeys...)
	}
	return &proto.Protocol{Protocol: all, Schemes: tcp.Protocol.Schemes}
})
