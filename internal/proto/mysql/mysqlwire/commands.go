package mysqlwire

import "strings"

// The commands that a link tells apart.
const (
	Quit            = 0x01
	Query           = 0x03
	FieldList       = 0x04
	ProcessInfo     = 0x0a
	Ping            = 0x0e
	ChangeUser      = 0x11
	BinlogDump      = 0x12
	Prepare         = 0x16
	Execute         = 0x17
	SendLongData    = 0x18
	CloseStatement  = 0x19
	ResetStatement  = 0x1a
	Fetch           = 0x1c
	BinlogDumpGTID  = 0x1e
	ResetConnection = 0x1f
	Clone           = 0x20
	BulkExecute     = 0xfa // MariaDB's
)

// LastPrepared is the id by which a MariaDB client runs a statement before it has been told the real one.
const LastPrepared = 1<<32 - 1

// StatementID splits the body of a command on a prepared statement.
func StatementID(body string) (id uint32, rest string) {
	f := fields(body)
	f.take(1)
	id = uint32(f.integer(4))
	return id, string(f)
}

// NewQuery is the body of one.
func NewQuery(text string, agreed Capabilities) string {
	if agreed&QueryAttributes != 0 {
		return "\x03\x00\x01" + text // no attributes, in one set
	}
	return "\x03" + text
}

// QueryText returns the statement in the body of a query. The attributes before it may hold values, and are left out.
func QueryText(body string, agreed Capabilities) string {
	f := fields(body)
	f.take(1)
	if agreed&QueryAttributes != 0 {
		f.skipAttributes()
	}
	return string(f)
}

func (f *fields) skipAttributes() {
	count := min(f.encoded(), uint64(len(*f)))
	f.encoded() // of sets, which is 1
	if count == 0 {
		return
	}
	nulls := f.take((count + 7) / 8)
	f.take(1) // which says that types follow
	var types strings.Builder
	for range count {
		types.WriteByte(byte(f.integer(2)))
		f.take(f.encoded()) // its name
	}
	for i, kind := range []byte(types.String()) {
		if i/8 < len(nulls) && nulls[i/8]>>(i%8)&1 == 0 {
			f.skipValue(kind)
		}
	}
}

// fixedSizes is those of the binary protocol's numbers and its NULL, by type. Any other value starts with its length.
var fixedSizes = map[byte]uint64{0x01: 1, 0x02: 2, 0x03: 4, 0x04: 4, 0x05: 8, 0x06: 0, 0x08: 8, 0x09: 4, 0x0d: 2}

func (f *fields) skipValue(kind byte) {
	size, fixed := fixedSizes[kind]
	if !fixed {
		size = f.encoded()
	}
	f.take(size)
}
