package serve

import (
	"fmt"
	"net"

	"github.com/faultproxy/faultproxy/internal/api"
	"github.com/faultproxy/faultproxy/internal/capture"
	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/relay"
)

// startForward offers a forward proxy, under the API's rules for who may use it.
func (o *Options) startForward(guard *api.Server) (stop func(), err error) {
	var address relay.Address
	if err := address.UnmarshalText([]byte(o.Forward)); err != nil {
		return nil, err
	}
	addr, err := net.ResolveTCPAddr("tcp", string(address))
	if err != nil {
		return nil, err
	}
	if !addr.IP.IsLoopback() && o.Token == "" && !o.NoAuth {
		return nil, fmt.Errorf("anyone who can reach %s could call any host through it; set FAULTPROXY_TOKEN, or pass --no-auth", addr)
	}
	if err := o.Hub.StartCapturing(hub.Capturing{}); err != nil {
		return nil, err
	}
	listener, err := relay.ListenTCP(addr.String())
	if err != nil {
		return nil, err
	}
	proxy := capture.New(o.Hub)
	proxy.Serve(listener, capture.Forward{Admits: guard.AdmitsToProxy})
	fmt.Fprintf(o.Out, "the forward proxy is http://%s; for request faults on HTTPS, its clients must trust /v1/ca.pem\n", relay.Dialable(listener.Addr().String()))
	return proxy.Close, nil
}
