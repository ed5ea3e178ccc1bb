package serve

import (
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheAPIKeepsABoundedNumberOfConnections(t *testing.T) {
	var limit connectionLimit
	open := func(state http.ConnState) (client net.Conn) {
		client, server := net.Pipe()
		limit.follow(server, http.StateNew)
		limit.follow(server, state)
		return client
	}
	idle := open(http.StateIdle)
	for range mostConnections {
		open(http.StateActive)
	}
	_, err := idle.Read(make([]byte, 1))
	assert.ErrorIs(t, err, io.EOF, "the idle one made room")

	client, server := net.Pipe()
	go limit.follow(server, http.StateNew)
	refusal, _ := io.ReadAll(client)
	assert.Contains(t, string(refusal), "the limit of 1024 connections")
}
