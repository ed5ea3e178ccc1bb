package toxics

import (
	toxiproxy "github.com/Shopify/toxiproxy/v2/toxics"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// LimitData is Toxiproxy's limit_data toxic.
type LimitData struct {
	Bytes conf.Size `key:"bytes,short,required" doc:"How much passes before the close"`
	OneWay
}

// Validate implements Effect.
func (l *LimitData) Validate() error { return checkSize("bytes", int64(l.Bytes)) }

// Stage implements StreamEffect.
func (l *LimitData) Stage() Stage {
	return Stage{Toxic: &toxiproxy.LimitDataToxic{Bytes: int64(l.Bytes)}, Acts: OnCut}
}
