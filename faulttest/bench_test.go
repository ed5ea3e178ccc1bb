package faulttest_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/faulttest"
)

// BenchmarkGrowth makes so many links, or faults and calls, in one test. The time is for each.
func BenchmarkGrowth(b *testing.B) {
	for _, size := range []int{100, 1000} {
		each := func(name string, work func(t testing.TB, server string)) {
			b.Run(fmt.Sprint(size, name), func(b *testing.B) {
				server := newServer(b)
				for b.Loop() {
					require.Empty(b, failuresOf(func(t testing.TB) { work(t, server) }))
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*size), "µs/each")
			})
		}
		each("links", func(t testing.TB, server string) {
			for range size {
				faulttest.NewLink(t, server)
			}
		})
		each("faults", func(t testing.TB, server string) {
			link := faulttest.NewLink(t, server)
			for i := range size {
				link.Inject(t, faulttest.Status(503).On(fmt.Sprint("GET /", i)))
				get(t, fmt.Sprint(link.URL(), "/", i))
			}
			require.Len(b, link.Calls(""), size)
		})
	}
}
