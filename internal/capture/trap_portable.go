//go:build !linux || !(amd64 || arm64) || portable

package capture

import (
	"errors"
	"os/exec"
)

type trap struct{}

func (*trap) close() {}

func whyNotTrapped() error {
	return errors.New("trapping a program's own calls needs Linux on amd64 or arm64")
}

func (*Capture) startTrapped(*exec.Cmd, Program) error { return whyNotTrapped() }
