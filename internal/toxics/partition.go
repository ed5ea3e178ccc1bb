package toxics

// Partition is a dead path. Unlike under a blackhole, nothing is acknowledged, so the peers' own TCP gives up.
type Partition struct{ alwaysValid }

// Covers implements StreamEffect.
func (*Partition) Covers(Direction) bool { return true }

// Stage implements StreamEffect.
func (*Partition) Stage() Stage {
	stage := new(Blackhole).Stage()
	stage.DropsPackets = true
	return stage
}
