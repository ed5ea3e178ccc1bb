//go:build !portable

package service

import (
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// A child leaves the group, and a daemon also leaves its parent and its environment.
const withRunaways = "sleep 0.1; setsid sleep 600 & setsid -f env -i sleep 600; sleep 0.1; echo up; wait"

func TestOutagesReachProcessesThatLeftTheGroup(t *testing.T) {
	for _, ending := range []Action{Kill, Stop} {
		s := started(t, withRunaways)
		paused := do(t, s, Pause)
		require.Len(t, paused.Pids, 3)
		for _, pid := range paused.Pids {
			assert.Equal(t, "T", stat(procFile(pid, "stat")).state)
		}
		do(t, s, Resume)
		do(t, s, ending)
		for _, pid := range paused.Pids {
			assert.True(t, exiting(pid), "%s left %d", ending, pid)
		}
	}
}

func TestAPauseIsNotConfirmedWhileAStrangerHasThePort(t *testing.T) {
	s := started(t, withChild)
	stranger, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer stranger.Close()
	s.spec.Addr = stranger.Addr().String()
	receipt, err := s.Do(t.Context(), Pause)
	assert.ErrorContains(t, err, "not really frozen")
	assert.Zero(t, receipt.Confirmed)
}

func TestARunHasItsOwnImagesAndUnsetsForGood(t *testing.T) {
	model, err := conf.Parse("", []byte(`services:
  app: {image: shop, build: {context: /src, tags: ["shop:latest"]}, environment: {DEBUG: "1", KEPT: "1"}}
  worker: {image: "shop:latest"}`))
	require.NoError(t, err)
	own := ownModel("run", model, map[string]Override{"app": {Environment: map[string]*string{"DEBUG": nil, "PRICE": new("$5")}}})
	assert.JSONEq(t, `{"services": {
		"app": {"image": "run-app", "build": {"context": "/src"}, "environment": {"KEPT": "1", "PRICE": "$$5"}},
		"worker": {"image": "run-app"}}}`, own.JSON())
}
