package resp

import (
	"slices"
	"strconv"
	"strings"
)

// oneKey is the commands whose only key, or channel, is their first argument.
var oneKey = wordSet(`APPEND BITCOUNT BITFIELD BITFIELD_RO BITPOS DECR DECRBY DUMP EXPIRE EXPIREAT EXPIRETIME GEOADD GEODIST GEOHASH GEOPOS
	GEORADIUS_RO GEORADIUSBYMEMBER_RO GEOSEARCH GET GETBIT GETDEL GETEX GETRANGE GETSET HDEL HEXISTS HEXPIRE HEXPIREAT HEXPIRETIME HGET HGETALL HGETDEL
	HGETEX HINCRBY HINCRBYFLOAT HKEYS HLEN HMGET HMSET HPERSIST HPEXPIRE HPEXPIREAT HPEXPIRETIME HPTTL HRANDFIELD HSCAN HSET HSETEX HSETNX HSTRLEN HTTL HVALS
	INCR INCRBY INCRBYFLOAT KEYS LINDEX LINSERT LLEN LPOP LPOS LPUSH LPUSHX LRANGE LREM LSET LTRIM MOVE PERSIST PEXPIRE PEXPIREAT PEXPIRETIME PFADD
	PSETEX PTTL PUBLISH RESTORE RPOP RPUSH RPUSHX SADD SCARD SET SETBIT SETEX SETNX SETRANGE SISMEMBER SMEMBERS SMISMEMBER SORT_RO SPOP SPUBLISH
	SRANDMEMBER SREM SSCAN STRLEN SUBSTR TTL TYPE XACK XADD XAUTOCLAIM XCLAIM XDEL XLEN XPENDING XRANGE XREVRANGE XSETID XTRIM ZADD ZCARD ZCOUNT ZINCRBY
	ZLEXCOUNT ZMSCORE ZPOPMAX ZPOPMIN ZRANDMEMBER ZRANGE ZRANGEBYLEX ZRANGEBYSCORE ZRANK ZREM ZREMRANGEBYLEX ZREMRANGEBYRANK ZREMRANGEBYSCORE
	ZREVRANGE ZREVRANGEBYLEX ZREVRANGEBYSCORE ZREVRANK ZSCAN ZSCORE`)

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

type keyFinder func(args []string) []string

// keysOf finds the keys of the other commands that the link knows.
var keysOf = byCommand(map[string]keyFinder{
	`ACL AUTH BGSAVE CLIENT CLUSTER COMMAND CONFIG DEBUG ECHO FAILOVER FLUSHALL FLUSHDB FUNCTION HELLO INFO LATENCY MIGRATE MODULE PING
	PSYNC PUBSUB REPLCONF REPLICAOF SCAN SCRIPT SELECT SENTINEL SHUTDOWN SLAVEOF SLOWLOG SWAPDB WAIT WAITAOF`: func([]string) []string { return nil },
	`DEL EXISTS MGET PFCOUNT PFMERGE RENAME RENAMENX RPOPLPUSH SDIFF SDIFFSTORE SINTER SINTERSTORE SUNION SUNIONSTORE TOUCH UNLINK WATCH
	SUBSCRIBE PSUBSCRIBE SSUBSCRIBE UNSUBSCRIBE PUNSUBSCRIBE SUNSUBSCRIBE`: func(args []string) []string { return args },
	`BLPOP BRPOP BRPOPLPUSH BZPOPMAX BZPOPMIN`:                     func(args []string) []string { return span(args, 0, len(args)-1) },
	`BLMOVE COPY GEOSEARCHSTORE LCS LMOVE SMOVE ZRANGESTORE`:       func(args []string) []string { return span(args, 0, 2) },
	`MEMORY OBJECT XGROUP XINFO`:                                   func(args []string) []string { return span(args, 1, 1) },
	`BITOP`:                                                        func(args []string) []string { return span(args, 1, len(args)) },
	`LMPOP SINTERCARD ZDIFF ZINTER ZINTERCARD ZMPOP ZUNION`:        countedAt(0),
	`BLMPOP BZMPOP EVAL EVALSHA EVALSHA_RO EVAL_RO FCALL FCALL_RO`: countedAt(1),
	`ZDIFFSTORE ZINTERSTORE ZUNIONSTORE`:                           func(args []string) []string { return slices.Concat(span(args, 0, 1), countedAt(1)(args)) },
	`SORT`:                                                         storedAfter(1),
	`GEORADIUSBYMEMBER`:                                            storedAfter(4),
	`GEORADIUS`:                                                    storedAfter(5),
	`MSET MSETNX`: func(args []string) (keys []string) {
		for pair := range slices.Chunk(args, 2) {
			keys = append(keys, pair[0])
		}
		return keys
	},
	`XREAD XREADGROUP`: func(args []string) []string {
		start := 1 + slices.IndexFunc(args, func(arg string) bool { return strings.EqualFold(arg, "STREAMS") })
		return span(args, start, (len(args)-start)/2)
	},
})

func byCommand(groups map[string]keyFinder) map[string]keyFinder {
	finders := map[string]keyFinder{}
	for names, find := range groups {
		for name := range strings.FieldsSeq(names) {
			finders[name] = find
		}
	}
	return finders
}

func span(args []string, from, count int) []string {
	args = args[min(from, len(args)):]
	return args[:min(max(count, 0), len(args))]
}

// countedAt finds the keys that follow their count.
func countedAt(at int) keyFinder {
	return func(args []string) []string {
		count, _ := strconv.Atoi(strings.Join(span(args, at, 1), ""))
		return span(args, at+1, count)
	}
}

// storedAfter finds the first argument, and the key of a STORE among the options that follow so many.
func storedAfter(fixed int) keyFinder {
	return func(args []string) []string {
		keys := slices.Clone(span(args, 0, 1))
		for i := fixed; i+1 < len(args); i++ {
			switch strings.ToUpper(args[i]) {
			case "STORE", "STOREDIST":
				keys = append(keys, args[i+1])
				i++
			case "BY", "GET": // a pattern follows, which may be any word
				i++
			}
		}
		return keys
	}
}
