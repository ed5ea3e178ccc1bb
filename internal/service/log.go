package service

import (
	"bytes"
	"os"
	"regexp"
	"slices"
	"sort"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"
)

// maxLog is how much of a service's newest output is kept.
const maxLog = 32 << 20

// syncMark is written down a log's pipe to learn when all before it has been read.
const syncMark = "\x00faultproxy-sync\x01"

// Log collects what a service prints, across its restarts.
type Log struct {
	stdout, stderr *logStream
	asking         sync.Mutex

	mu     sync.Mutex
	pieces []Piece
	start  int64 // the offset of the first piece
	end    int64
}

// logStream is one way into a log.
type logStream struct {
	input, output *os.File
	synced        chan struct{}
	closing       atomic.Bool
	closed        chan struct{}
}

// Piece is output that arrived at one time.
type Piece struct {
	Time   time.Time
	Text   string
	offset int64
}

// Excerpt is the output since a mark.
type Excerpt struct {
	Pieces []Piece
	Cut    bool // its beginning is no longer kept
	Silent bool // nothing at all has been printed since the service began
}

var colour = regexp.MustCompile(`\x1b\[[\d;]*m`)

// Plain takes out what a program adds to its text for a terminal.
func Plain(text string) string {
	if strings.Contains(text, "\x1b[") {
		text = colour.ReplaceAllString(text, "")
	}
	return strings.ReplaceAll(text, "\r\n", "\n")
}

// String is the text without its colours.
func (e Excerpt) String() string {
	var text strings.Builder
	for _, piece := range e.Pieces {
		text.WriteString(piece.Text)
	}
	return Plain(text.String())
}

// Plain is the piece without its colours.
func (p Piece) Plain() string { return Plain(p.Text) }

// newLog makes standard output a terminal where it can. To a pipe, most runtimes
// hold their lines back until they have kilobytes of them, and checks would not see those.
func newLog() (*Log, error) {
	l := new(Log)
	output, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	l.stderr = l.open(input, output)
	l.stdout = l.stderr
	if output, input, err := pty.Open(); err == nil {
		_, _ = term.MakeRaw(int(input.Fd()))
		l.stdout = l.open(input, output)
	}
	return l, nil
}

func (l *Log) open(input, output *os.File) *logStream {
	s := &logStream{input: input, output: output, synced: make(chan struct{}, 1), closed: make(chan struct{})}
	go l.collect(s)
	return s
}

func (l *Log) streams() []*logStream { return slices.Compact([]*logStream{l.stdout, l.stderr}) }

func (l *Log) collect(s *logStream) {
	defer close(s.closed)
	buffer, held := make([]byte, 64<<10), 0
	for {
		n, err := s.output.Read(buffer[held:])
		if err != nil {
			return
		}
		data := buffer[:held+n]
		if before, after, found := bytes.Cut(data, []byte(syncMark)); found {
			l.add(before)
			if s.closing.Load() {
				return
			}
			s.synced <- struct{}{}
			data = after
		}
		// The end of this read may be the beginning of a mark.
		if i := bytes.LastIndexByte(data, 0); i >= 0 && len(data)-i < len(syncMark) && strings.HasPrefix(syncMark, string(data[i:])) {
			l.add(data[:i])
			held = copy(buffer, data[i:])
		} else {
			l.add(data)
			held = 0
		}
	}
}

func (l *Log) add(data []byte) {
	if len(data) == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pieces = append(l.pieces, Piece{time.Now(), string(data), l.end})
	l.end += int64(len(data))
	const pieceOverhead = 64
	for l.end-l.start+int64(len(l.pieces))*pieceOverhead > maxLog {
		l.pieces[0], l.pieces = Piece{}, l.pieces[1:]
		l.start = l.pieces[0].offset
	}
}

// sync returns once everything that the service has written so far is collected.
func (l *Log) sync() {
	l.asking.Lock()
	defer l.asking.Unlock()
	for _, s := range l.streams() {
		if _, err := s.input.WriteString(syncMark); err == nil {
			select {
			case <-s.synced:
			case <-s.closed:
			}
		}
	}
}

// Mark returns the position after all that has been printed.
func (l *Log) Mark() int64 {
	l.sync()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.end
}

// Since returns all that has been printed after a mark.
func (l *Log) Since(mark int64) Excerpt {
	l.sync()
	l.mu.Lock()
	defer l.mu.Unlock()
	first := sort.Search(len(l.pieces), func(i int) bool { return l.pieces[i].offset >= mark })
	return Excerpt{append([]Piece(nil), l.pieces[first:]...), mark < l.start, l.end == 0}
}

// watchFor returns a function that reports whether text has been printed after a mark. It reads each piece once.
func (l *Log) watchFor(text string, mark int64) func() bool {
	seen := "" // its end only, since the text may straddle two pieces
	return func() bool {
		for _, piece := range l.Since(mark).Pieces {
			if strings.Contains(seen, text) {
				break
			}
			seen, mark = seen[max(len(seen)-len(text), 0):]+piece.Plain(), piece.offset+1
		}
		return strings.Contains(seen, text)
	}
}

// close does not wait for the streams' ends, since a daemon may still hold them.
func (l *Log) close() {
	for _, s := range l.streams() {
		s.closing.Store(true)
	}
	l.sync()
	for _, s := range l.streams() {
		_ = s.input.Close()
		_ = s.output.Close()
		<-s.closed
	}
}
