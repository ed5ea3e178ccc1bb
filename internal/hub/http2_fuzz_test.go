package hub

import (
	"encoding/binary"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/proto/framertest"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// grpcMessagesEnd returns where so many messages end, if data holds that many.
func grpcMessagesEnd(data []byte, count int) (end int, reached bool) {
	for ; count > 0 && end+5 <= len(data); count-- {
		end += 5 + int(binary.BigEndian.Uint32(data[end+1:]))
	}
	return end, count == 0 && end <= len(data)
}

func FuzzGRPCMessageCounter(f *testing.F) {
	const three = "\x00\x00\x00\x00\x02hi" + "\x00\x00\x00\x00\x00" + "\x01\x00\x00\x00\x03abc"
	for after := range byte(4) {
		f.Add([]byte(three), []byte{0, 3}, after, byte(2))
	}
	f.Add([]byte(three[:len(three)-1]), []byte{}, byte(2), byte(200))
	f.Add([]byte("\x00\x7f\xff\xff\xffshort"), []byte{}, byte(0), byte(0))
	f.Fuzz(func(t *testing.T, data, sizes []byte, after, readSize byte) {
		status := &toxics.GRPCStatus{Code: 14, After: 1 + int(after)}
		passed, hits, reply := []byte{}, 0, toxics.Reply{}
		framertest.CheckAllocation(t, len(data), func() {
			passed, hits, reply = passed[:0], 0, toxics.Reply{Body: &framertest.Stream{Data: data, Sizes: sizes}}
			require.NoError(t, status.Shape(t.Context(), &reply, &toxics.Active{FaultState: new(toxics.FaultState)}, func() { hits++ }))
			for part := make([]byte, 1+int(readSize)); ; {
				n, err := reply.Body.Read(part)
				passed = append(passed, part[:n]...)
				if err != nil {
					require.Equal(t, io.EOF, err)
					return
				}
				require.NotZero(t, n, "a read made no progress")
			}
		})
		end, reached := grpcMessagesEnd(data, status.After)
		if !reached {
			require.Equal(t, string(data), string(passed))
			require.True(t, hits == 0 && reply.Trailer == nil, "the fault fired too soon")
			return
		}
		require.Equal(t, string(data[:end]), string(passed))
		require.Equal(t, 1, hits)
		require.Equal(t, "14", reply.Trailer.Get("Grpc-Status"))
	})
}
