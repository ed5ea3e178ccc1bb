package api

import (
	"fmt"
	"log/slog"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/browsertest"
	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// BenchmarkPage times a click on the button that clears everything, with a fault on each of so many links.
func BenchmarkPage(b *testing.B) {
	for _, size := range []int{100, 1000} {
		b.Run(fmt.Sprint(size, "links"), func(b *testing.B) {
			links := hub.New(1, journal.New(journal.DefaultSize))
			b.Cleanup(links.Close)
			server := httptest.NewServer(New(Options{Hub: links, Host: "127.0.0.1", Log: slog.New(slog.DiscardHandler)}))
			b.Cleanup(server.Close)
			faults := make([]toxics.Fault, size)
			for i := range faults {
				var config hub.Config
				node, err := conf.Parse("", fmt.Appendf(nil, "[{stub: {/: ok}}, {link: l%d, status: 503}]", i))
				require.NoError(b, err)
				require.NoError(b, conf.Decoder{}.Decode(node.Items[0], &config))
				require.NoError(b, conf.Decoder{}.Decode(node.Items[1], &faults[i]))
				_, err = links.Open(faults[i].Link, config)
				require.NoError(b, err)
			}
			page := browsertest.Open(b, server.URL)
			for b.Loop() {
				b.StopTimer()
				_, err := links.Inject("", faults)
				require.NoError(b, err)
				page.Await("#summary", `00 faults`)
				b.StartTimer()
				page.Click("#clear-all")
				page.Await("#summary", `, (0|no) faults`)
			}
		})
	}
}
