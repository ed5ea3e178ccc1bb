package main

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// cacheLife bounds how long a download that raced an upload can leave old bytes in the cache.
const cacheLife = time.Minute

// A cache keeps the bytes of downloaded files in Redis.
type cache struct {
	client   *redis.Client
	deadline time.Duration
}

func newCache(cfg config) *cache {
	if cfg.redis == nil {
		return nil
	}
	options, deadline := *cfg.redis, cfg.bug.deadline(cfg.storageDeadline)
	// One attempt, bounded by the context alone: the store is there to fall back on.
	options.MaxRetries, options.DialerRetries, options.ContextTimeoutEnabled = -1, 1, true
	options.DialTimeout, options.ReadTimeout, options.WriteTimeout, options.PoolTimeout = deadline, deadline, deadline, deadline
	options.DisableIdentity, options.MaintNotificationsConfig = true, &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	// Under RESP3 go-redis peeks for pushes and drops the error, so a reset would read as a close.
	options.Protocol = cmp.Or(options.Protocol, 2)
	return &cache{redis.NewClient(&options), deadline}
}

func cacheKey(id, name string) string { return "file:" + id + ":" + name }

func (c *cache) get(ctx context.Context, key string) (content []byte, hit bool, f *failure) {
	ctx, cancel := context.WithTimeout(ctx, c.deadline)
	defer cancel()
	content, err := c.client.Get(ctx, key).Bytes()
	if errors.Is(err, redis.Nil) {
		return nil, false, nil
	}
	return content, err == nil, cacheFailure(err)
}

func (c *cache) put(ctx context.Context, key string, content []byte) *failure {
	ctx, cancel := context.WithTimeout(ctx, c.deadline)
	defer cancel()
	return cacheFailure(c.client.Set(ctx, key, content, cacheLife).Err())
}

// forget does nothing when there is no cache.
func (c *cache) forget(ctx context.Context, key string) *failure {
	if c == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.deadline)
	defer cancel()
	return cacheFailure(c.client.Del(ctx, key).Err())
}

// redisAdvice is the cause and next step for an error's first word.
var redisAdvice = map[string]advice{
	"READONLY":  {"read_only", "check that REDIS_URL points at the primary"},
	"LOADING":   {"loading", "wait until it has loaded its data"},
	"OOM":       {"out_of_memory", "raise its maxmemory, or let it evict"},
	"NOAUTH":    {"unauthorized", "put its password in REDIS_URL"},
	"WRONGPASS": {"unauthorized", "check the password in REDIS_URL"},
}

func cacheFailure(err error) *failure {
	if err == nil {
		return nil
	}
	refusal, answered := errors.AsType[redis.Error](err)
	if !answered {
		return redisCache.noReply(err)
	}
	// Only the first word is shown, since the rest may quote a command's arguments, a password among them.
	code, _, _ := strings.Cut(refusal.Error(), " ")
	return redisCache.refusal(cmp.Or(redisAdvice[code], advice{"redis_error", "read its log"}), code)
}
