package resp

import (
	"hash/maphash"
	"slices"
	"strings"
)

// Command is the head of what a client sent. It holds no value and no password.
type Command struct {
	Name string // in capitals; empty for a blank line, which gets no reply
	Keys []string
	// MaybeKey is the first argument of a command that the link does not know. It may as well be a password.
	MaybeKey string
	Args     int64 // how many follow the name
	// Conditional says that a nil reply means that it stored nothing.
	Conditional bool
	// Unpaired says that from here on, replies no longer pair with commands.
	Unpaired bool
	// ListsServers says that the reply has addresses for the client to go on to.
	ListsServers bool
}

var listsServers = wordSet("CLUSTER-SLOTS CLUSTER-SHARDS CLUSTER-NODES SENTINEL-GET-MASTER-ADDR-BY-NAME SENTINEL-MASTERS SENTINEL-REPLICAS SENTINEL-SLAVES")

var adding = wordSet("APPEND DECR DECRBY HINCRBY HINCRBYFLOAT INCR INCRBY INCRBYFLOAT LPUSH LPUSHX PUBLISH RPUSH RPUSHX XADD ZINCRBY")

// Adds reports whether a command does more when it is sent twice.
func Adds(name string) bool { return adding[name] }

var sumSeed = maphash.MakeSeed()

func (r *Reader) startSum(wanted bool) {
	r.summing = wanted
	if wanted {
		r.sum.SetSeed(sumSeed)
	}
}

// Sum follows Finish. It tells apart the values of commands that add, and is 0 for others.
func (r *Reader) Sum() uint32 {
	if !r.summing {
		return 0
	}
	return uint32(r.sum.Sum64())
}

// mostHead is how far into a command its keys are looked for.
const mostHead = 256 << 10

// Command reads the head of a command.
func (r *Reader) Command() (Command, error) {
	first, err := r.In.Peek(1)
	if err != nil {
		return Command{}, err
	}
	r.values, r.summing = 0, false
	if first[0] != '*' {
		line, err := r.line()
		words := splitInline(string(line))
		command := newCommand(words, int64(len(words)))
		r.startSum(Adds(command.Name))
		if r.summing {
			_, _ = r.sum.Write(line)
		}
		return command, err
	}
	r.values = 1
	list, err := r.next()
	var words []string
	for size, wanted := int64(0), 2; err == nil && r.values > 0 && len(words) < wanted && size < mostHead; {
		var word token
		word, err = r.next()
		if err == nil && (word.kind != '$' || word.number < 0) {
			err = ErrSyntax
		}
		text := string(word.text)
		if words == nil {
			text, words = strings.ToUpper(text), make([]string, 0, wanted)
			r.startSum(list.number > 2 && adding[text])
			if keysOf[text] != nil || text == "SET" && list.number > 3 {
				wanted = mostHead
			}
		}
		words, size = append(words, text), size+word.number+16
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
	case oneKey[c.Name]:
		c.Keys = args[:min(len(args), 1)]
	case len(args) > 0:
		c.MaybeKey = args[0]
	}
	if c.Name == "SET" && len(args) > 2 {
		has := func(option string) bool {
			return slices.ContainsFunc(args[2:], func(arg string) bool { return strings.EqualFold(arg, option) })
		}
		c.Conditional = has("XX") || !has("GET")
	}
	c.ListsServers = (c.Name == "CLUSTER" || c.Name == "SENTINEL") && len(args) > 0 && listsServers[c.Name+"-"+strings.ToUpper(args[0])]
	c.Unpaired = c.Name == "MONITOR" || c.Name == "SYNC" || c.Name == "PSYNC" ||
		c.Name == "CLIENT" && len(args) > 1 && strings.EqualFold(args[0], "REPLY") && !strings.EqualFold(args[1], "ON")
	return c
}
