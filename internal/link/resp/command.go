package resp

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
)

// Command is the head of what a client sent. It holds no value and no password.
type Command struct {
	Name string // in capitals; empty for a blank line, which gets no reply
	Keys []string
	Args int64 // how many follow the name
	// Unpaired says that from here on, replies no longer pair with commands.
	Unpaired bool
}

// mostHead is how far into a command its keys are looked for.
const mostHead = 256 << 10

// Command reads the head of a command.
func (r *Reader) Command() (Command, error) {
	first, err := r.In.Peek(1)
	if err != nil {
		return Command{}, err
	}
	if r.values = 0; first[0] != '*' {
		line, err := r.line()
		words := splitInline(string(line))
		return newCommand(words, int64(len(words))), err
	}
	r.values = 1
	list, err := r.next()
	var words []string
	for size, wanted := int64(0), 2; err == nil && r.values > 0 && len(words) < wanted && size < mostHead; {
		var word token
		if word, err = r.next(); err == nil && (word.kind != '$' || word.number < 0) {
			err = ErrSyntax
		}
		if words == nil {
			if word.text = bytes.ToUpper(word.text); keysOf[string(word.text)] != nil {
				wanted = mostHead
			}
		}
		words, size = append(words, string(word.text)), size+word.number+16
	}
	return newCommand(words, list.number), err
}

// splitInline keeps quoted words whole, so that no part of a value is taken for a key.
func splitInline(line string) (words []string) {
	for line = strings.TrimSpace(line); line != ""; line = strings.TrimSpace(line) {
		start, enders := 0, " \t"
		if line[0] == '"' || line[0] == '\'' {
			start, enders = 1, line[:1]
		}
		end := start
		for ; end < len(line) && strings.IndexByte(enders, line[end]) < 0; end++ {
			if start == 1 && line[end] == '\\' && end+1 < len(line) {
				end++
			}
		}
		words, line = append(words, line[start:end]), line[min(end+1, len(line)):]
	}
	return words
}

func newCommand(words []string, count int64) Command {
	if len(words) == 0 {
		return Command{}
	}
	c, args := Command{Name: strings.ToUpper(words[0]), Args: count - 1}, words[1:]
	switch find := keysOf[c.Name]; {
	case !isWord([]byte(c.Name)):
		c.Name = "UNKNOWN"
	case find != nil:
		c.Keys = find(args)
	default:
		c.Keys = args[:min(len(args), 1)]
	}
	c.Unpaired = c.Name == "MONITOR" || c.Name == "SYNC" || c.Name == "PSYNC" ||
		c.Name == "CLIENT" && len(args) > 1 && strings.EqualFold(args[0], "REPLY") && !strings.EqualFold(args[1], "ON")
	return c
}

// keysOf finds the keys of each command that does not have just one, as its first argument.
var keysOf = keyFinders()

func keyFinders() map[string]func(args []string) []string {
	finders := map[string]func([]string) []string{}
	span := func(args []string, from, count int) []string {
		args = args[min(from, len(args)):]
		return args[:min(max(count, 0), len(args))]
	}
	countedAt := func(at int) func([]string) []string {
		return func(args []string) []string {
			count, _ := strconv.Atoi(strings.Join(span(args, at, 1), ""))
			return span(args, at+1, count)
		}
	}
	for names, find := range map[string]func([]string) []string{
		`ACL AUTH BGSAVE CLIENT CLUSTER COMMAND CONFIG DEBUG ECHO FAILOVER FLUSHALL FLUSHDB FUNCTION HELLO INFO LATENCY MIGRATE MODULE PING
		PSYNC PUBSUB REPLCONF REPLICAOF SCAN SCRIPT SELECT SENTINEL SHUTDOWN SLAVEOF SLOWLOG SWAPDB WAIT WAITAOF`: func([]string) []string { return nil },
		`DEL EXISTS MGET PFCOUNT PFMERGE RENAME RENAMENX RPOPLPUSH SDIFF SDIFFSTORE SINTER SINTERSTORE SUNION SUNIONSTORE TOUCH UNLINK WATCH
		SUBSCRIBE PSUBSCRIBE SSUBSCRIBE UNSUBSCRIBE PUNSUBSCRIBE SUNSUBSCRIBE`: func(args []string) []string { return args },
		`BLPOP BRPOP BRPOPLPUSH BZPOPMAX BZPOPMIN`:                     func(args []string) []string { return span(args, 0, len(args)-1) },
		`BLMOVE COPY LMOVE SMOVE`:                                      func(args []string) []string { return span(args, 0, 2) },
		`BITOP MEMORY OBJECT XGROUP XINFO`:                             func(args []string) []string { return span(args, 1, 1) },
		`LMPOP SINTERCARD ZDIFF ZINTER ZINTERCARD ZMPOP ZUNION`:        countedAt(0),
		`BLMPOP BZMPOP EVAL EVALSHA EVALSHA_RO EVAL_RO FCALL FCALL_RO`: countedAt(1),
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
	} {
		for name := range strings.FieldsSeq(names) {
			finders[name] = find
		}
	}
	return finders
}
