package capture

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/faultproxy/faultproxy/internal/toxics"
)

// resolver stands in for one name server, for one caller.
type resolver struct {
	*Capture
	from   string
	server netip.AddrPort
}

// startResolver returns its address, which takes UDP and TCP.
func (c *Capture) startResolver(from string, server netip.AddrPort) (_ netip.AddrPort, err error) {
	var streams net.Listener
	var datagrams net.PacketConn
	for tries := 0; datagrams == nil; tries++ {
		if streams, err = net.Listen("tcp4", "127.0.0.1:0"); err == nil {
			if datagrams, err = net.ListenPacket("udp4", streams.Addr().String()); err != nil {
				_ = streams.Close()
			}
		}
		if err != nil && tries == 10 {
			return netip.AddrPort{}, err
		}
	}
	r := &resolver{c, from, server}
	for _, s := range []*dns.Server{{Listener: streams}, {PacketConn: datagrams, UDPSize: dns.DefaultMsgSize}} {
		started := make(chan struct{})
		s.Handler, s.NotifyStartedFunc = r, func() { close(started) }
		go s.ActivateAndServe() //nolint:errcheck // it ends with Shutdown, which waits for it
		<-started
		c.atClose(func() { _ = s.Shutdown() })
	}
	return streams.Addr().(*net.TCPAddr).AddrPort(), nil
}

// ServeDNS implements dns.Handler. The library passes on only queries with one question.
func (r *resolver) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	question := query.Question[0]
	host := strings.TrimSuffix(strings.ToLower(question.Name), ".")
	reply := new(dns.Msg).SetReply(query)
	reply.RecursionAvailable = true
	switch lookup := r.hub.LookUp(r.from, host, question.Qtype == dns.TypeA); {
	case lookup.Problem == toxics.NoAnswer:
		return
	case lookup.Problem == toxics.NoSuchName:
		reply.Rcode = dns.RcodeNameError
	case lookup.Problem == toxics.ServerFailure:
		reply.Rcode = dns.RcodeServerFailure
	case lookup.Replaced && question.Qtype == dns.TypeA:
		if !lookup.Addr.Is4() {
			lookup.Addr = netip.Addr{}
		}
		addr, _ := r.names.give(host, lookup.Addr)
		reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: addr.AsSlice()}}
	case !lookup.Replaced:
		real, err := r.ask(query, w.LocalAddr().Network())
		if timeout, isNet := errors.AsType[net.Error](err); isNet && timeout.Timeout() {
			return
		} else if err != nil {
			reply.Rcode = dns.RcodeServerFailure
		} else {
			reply, real.Compress = real, true
			reply.Answer = slices.DeleteFunc(reply.Answer, func(record dns.RR) bool { return !r.note(host, record) })
		}
	}
	_ = w.WriteMsg(reply) // the program may have given up
}

func (r *resolver) ask(query *dns.Msg, network string) (*dns.Msg, error) {
	client := &dns.Client{Net: network, Timeout: 10 * time.Second}
	conn, err := client.DialContext(r.ctx, r.server.String())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(r.ctx, func() { _ = conn.Close() })()
	reply, _, err := client.ExchangeWithConnContext(r.ctx, query, conn)
	return reply, err
}

// note learns an address, may change it, and reports whether the record is to be passed on.
func (r *resolver) note(host string, record dns.RR) bool {
	var ip *net.IP
	switch record := record.(type) {
	case *dns.A:
		ip = &record.A
	case *dns.AAAA:
		ip = &record.AAAA
	default:
		return true
	}
	real, _ := netip.AddrFromSlice(*ip)
	given, ok := r.names.give(host, real.Unmap())
	*ip = given.AsSlice()
	return ok
}
