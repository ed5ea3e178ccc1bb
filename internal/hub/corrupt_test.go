package hub

import (
	"fmt"
	"io"
	"math/bits"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCorruptFlipsTheBitsThatItsSeedChooses(t *testing.T) {
	t.Parallel()
	const size = 100_000
	// flips sends zeros, so what arrives is the damage.
	flips := func(seed uint64, faults ...string) []byte {
		upstream := listen(t)
		r := openRig(t, seed, fmt.Sprintf("{upstream: '%s'}", upstream.Addr()))
		r.upstream = upstream
		for _, fault := range faults {
			r.inject(fault)
		}
		client, server := r.connect()
		client.tell(server, noise(1, size))
		go func() { _, _ = server.Write(make([]byte, size)); _ = server.Close() }()
		got, err := io.ReadAll(client)
		require.NoError(t, err)
		require.Len(t, got, size)
		return got
	}
	count := func(data []byte) (n int) {
		for _, b := range data {
			require.LessOrEqual(t, bits.OnesCount8(b), 1)
			n += bits.OnesCount8(b)
		}
		return n
	}
	const fault = "corrupt: {share: 1%, skip: 500B}"
	damage := flips(1, fault)
	assert.Zero(t, count(damage[:500]))
	assert.NotZero(t, damage[500])
	assert.InDelta(t, size/100, count(damage), 150)
	assert.True(t, string(damage) == string(flips(1, "slicer: 700B", fault)), "the same seed, in other packets")
	assert.False(t, string(damage) == string(flips(2, fault)), "another seed")
	assert.Equal(t, size, count(flips(1, "corrupt: 100%")))
}

func TestCorruptActsBeneathTLS(t *testing.T) {
	t.Parallel()
	r := openRig(t, 1, tlsStub)
	client := webClient(t, 1)
	require.Equal(t, "200 hello", fetchText(client, r.status().URL))
	id := r.inject("corrupt: {share: 1%, skip: 20B}")
	assert.Contains(t, fetchText(client, r.status().URL), "tls: ")
	r.clear(id)
	assert.Equal(t, "200 hello", fetchText(client, r.status().URL))
}
