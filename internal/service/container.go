package service

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// NewService takes charge of the container of one of the stack's services.
func (s *Stack) NewService(spec Spec) (*Service, error) {
	log, err := newLog()
	service := &Service{spec: spec, supervisor: s.supervisor, log: log}
	service.launch = func(ctx context.Context) (instance, error) {
		id, err := s.find(ctx, spec.Name)
		if err == nil && service.instance != nil { // the first start was the whole stack's
			_, err = s.run(ctx, "docker", "start", id)
		}
		if err != nil {
			return nil, err
		}
		state, err := s.inspect(ctx, id)
		if err != nil {
			return nil, err
		}
		c := &container{stack: s, id: id}
		c.follower, err = s.supervisor.start(Command{Args: []string{"docker", "logs", "--follow", "--since", state.State.StartedAt, id}, Env: s.env}, log.stderr.input, log.stderr.input, false)
		return c, err
	}
	return service, err
}

// container is one life of a container. The process that follows its log ends when it does.
type container struct {
	stack    *Stack
	id       string
	follower *process

	asked sync.Once
	exit  Exit
}

func (c *container) done() <-chan struct{} { return c.follower.exited }

func (c *container) ended() (Exit, bool) {
	if c.follower.running() {
		return Exit{}, false
	}
	c.asked.Do(func() {
		ctx, cancel := context.WithTimeout(context.Background(), confirmWithin)
		defer cancel()
		_ = c.await(ctx, func(state inspection) error {
			const killed = 128 + 9
			c.exit.Code = state.State.ExitCode
			if c.exit.Code == killed {
				c.exit.Signal = Kill.Signal()
			}
			if state.State.Status == "running" && state.State.Pid == 0 {
				return errors.New("its exit is not recorded yet")
			}
			return nil
		})
	})
	return c.exit, true
}

func (c *container) await(ctx context.Context, holds func(inspection) error) error {
	return poll(ctx, func() error {
		state, err := c.stack.inspect(ctx, c.id)
		if err != nil {
			return err
		}
		return holds(state)
	})
}

func (c *container) pids(ctx context.Context) []int {
	if state, _ := c.stack.inspect(ctx, c.id); state.State.Pid != 0 {
		return []int{state.State.Pid}
	}
	return []int{}
}

func (c *container) signal(ctx context.Context, action Action) error {
	how := map[Action]struct{ command, status string }{
		Kill: {"kill", "exited"}, Stop: {"stop", "exited"}, Pause: {"pause", "paused"}, Resume: {"unpause", "running"},
	}[action]
	if _, err := c.stack.run(ctx, "docker", how.command, c.id); err != nil {
		return err
	}
	return c.await(ctx, func(state inspection) error {
		if state.State.Status != how.status || how.status == "exited" && c.follower.running() {
			return fmt.Errorf("its container is %s", state.State.Status)
		}
		return nil
	})
}

// healthy returns once the container's own health check passes, if it has one.
func (c *container) healthy(ctx context.Context) error {
	return c.await(ctx, func(state inspection) error {
		if health := state.State.Health.Status; state.State.Status != "running" || health != "" && health != "healthy" {
			time.Sleep(100 * time.Millisecond) // each look starts a process
			return fmt.Errorf("its container is %s, and its health is %q", state.State.Status, health)
		}
		return nil
	})
}

// release leaves the container itself to the stack.
func (c *container) release(paused bool) {
	if paused {
		_, _ = c.stack.run(context.Background(), "docker", "unpause", c.id)
	}
	c.follower.kill()
}
