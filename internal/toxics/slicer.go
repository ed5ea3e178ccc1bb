package toxics

import (
	"errors"
	"time"

	toxiproxy "github.com/Shopify/toxiproxy/v2/toxics"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// Slicer is Toxiproxy's slicer toxic.
type Slicer struct {
	AverageSize   conf.Size     `key:"average_size,short,required" doc:"The size of a packet"`
	SizeVariation conf.Size     `key:"size_variation" doc:"Varies it by up to this much either way"`
	Delay         time.Duration `key:"delay" doc:"The pause after each packet"`
	OneWay
}

// Validate refuses the sizes on which the toxic recurses without end or slices out of range.
func (s *Slicer) Validate() error {
	switch {
	case s.AverageSize < 1 || s.AverageSize > 1<<30:
		return errors.New("average_size must be between 1B and 1GiB")
	case s.SizeVariation < 0 || s.SizeVariation > s.AverageSize:
		return errors.New("size_variation must be between 0B and average_size")
	}
	return checkTime("delay", s.Delay, time.Microsecond)
}

// Stage implements StreamEffect.
func (s *Slicer) Stage() Stage {
	stage := Stage{Toxic: &toxiproxy.SlicerToxic{AverageSize: int(s.AverageSize), SizeVariation: int(s.SizeVariation), Delay: int(s.Delay.Microseconds())}}
	if s.Delay == 0 {
		stage.Spares = int(s.AverageSize + s.SizeVariation)
	}
	return stage
}
