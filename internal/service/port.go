package service

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
)

// Service ports come from below the range that systems hand out by themselves,
// so that no other socket takes one while its service starts or is down.
const (
	firstPort = 20000
	portCount = 10000
)

// ReservePort finds a free loopback port, and keeps every faultproxy on this
// machine from choosing it until the closer is closed. It cannot hold the port
// itself, which the service must bind, so it holds a UDP port paired with it.
func ReservePort() (int, io.Closer, error) {
	var last error
	for range 200 {
		port := firstPort + rand.IntN(portCount)
		claim, err := net.ListenPacket("udp4", fmt.Sprintf("127.0.0.1:%d", port-portCount))
		last = err
		if err != nil {
			continue
		}
		if !answers(fmt.Sprintf("127.0.0.1:%d", port)) {
			return port, claim, nil
		}
		_ = claim.Close()
	}
	return 0, nil, errors.Join(fmt.Errorf("no port from %d to %d is free", firstPort, firstPort+portCount-1), last)
}
