package mysqlwire

import "encoding/binary"

// Status is the flags with which a server ends each result.
type Status uint16

// Those that matter to a link.
const (
	InTransaction      Status = 1 << 0
	Autocommit         Status = 1 << 1
	MoreResults        Status = 1 << 3
	cursorExists       Status = 1 << 6
	NoBackslashEscapes Status = 1 << 9
)

// The first bytes that tell a server's messages apart.
const (
	markOK       = 0x00
	markWantFile = 0xfb
	markEOF      = 0xfe
	markError    = 0xff
)

// progress is the number of an error that is none: MariaDB reports how far it has come with it.
const progress = 1<<16 - 1

// Result is one of those that answer a command.
type Result struct {
	Error    uint16 // 0 if there is none
	Status   Status
	Warnings uint16
	Rows     bool // it is a result set, and not only an OK

	// Not all are the end of a statement.
	WantsFile bool // the client is to send one, and the result follows that
	Interim   bool // a report of progress, or a step in authentication
}

// Error is the message of one.
func Error(number uint16, sqlState, text string) string {
	return string(binary.LittleEndian.AppendUint16([]byte{markError}, number)) + "#" + sqlState + text
}

// Results reads what a server sends. Its methods start after the header of the first packet.
type Results struct {
	Reader
	Agreed Capabilities
}

// start returns enough of the message for all that a link reads of it.
func (r *Results) start() (mark byte, rest fields, err error) {
	start, err := r.Peek(1 + 9 + 9 + 4)
	if err != nil {
		return 0, "", err
	} else if len(start) == 0 {
		return 0, "", ErrSyntax
	}
	return start[0], fields(start[1:]), r.Finish()
}

func errorResult(rest fields) Result {
	number := uint16(rest.integer(2))
	return Result{Error: max(number, 1), Interim: number == progress}
}

func okResult(rest fields) Result {
	rest.encoded() // the rows changed
	rest.encoded() // the last id
	return Result{Status: Status(rest.integer(2)), Warnings: uint16(rest.integer(2))}
}

// WantsFile looks ahead for a request for a file.
func (r *Results) WantsFile() bool {
	first, _ := r.Peek(1) // the next read meets the error again
	return len(first) > 0 && first[0] == markWantFile
}

// Single reads a reply of one message, of which only an error is of interest.
func (r *Results) Single() (Result, error) {
	mark, rest, err := r.start()
	if mark == markError {
		return errorResult(rest), err
	}
	return Result{}, err
}

// Authentication reads one step of that.
func (r *Results) Authentication() (Result, error) {
	switch mark, rest, err := r.start(); mark {
	case markOK:
		return okResult(rest), err
	case markError:
		return errorResult(rest), err
	default:
		return Result{Interim: true}, err
	}
}

// Result reads the result of a statement, in text or in binary.
func (r *Results) Result() (Result, error) {
	mark, rest, err := r.start()
	switch {
	case err != nil:
		return Result{}, err
	case mark == markOK:
		return okResult(rest), nil
	case mark == markError:
		return errorResult(rest), nil
	case mark == markWantFile:
		return Result{WantsFile: true}, nil
	}
	// The columns need no counting, since none looks like an end. Their own end may have been agreed away.
	result, err := r.nextList()
	if err == nil && r.Agreed&DeprecateEOF == 0 && result.Error == 0 && result.Status&cursorExists == 0 {
		return r.nextList()
	}
	return result, err
}

func (r *Results) nextList() (Result, error) {
	if err := r.Next(); err != nil {
		return Result{}, err
	}
	return r.List()
}

// List reads columns or rows up to their end.
func (r *Results) List() (Result, error) {
	for {
		first, err := r.Peek(1)
		if err != nil {
			return Result{}, err
		}
		// A row starts with the mark of the end only if its first value fills a packet.
		if len(first) > 0 && (first[0] == markError || first[0] == markEOF && r.Size < fullPacket) {
			if result, err := r.end(); err != nil || !result.Interim {
				return result, err
			}
		} else if err := r.Finish(); err != nil {
			return Result{}, err
		}
		if err := r.Next(); err != nil {
			return Result{}, err
		}
	}
}

func (r *Results) end() (result Result, err error) {
	mark, rest, err := r.start()
	switch {
	case mark == markError:
		result = errorResult(rest)
	case r.Agreed&DeprecateEOF != 0:
		result = okResult(rest)
	default:
		result = Result{Warnings: uint16(rest.integer(2)), Status: Status(rest.integer(2))}
	}
	result.Rows = true
	return result, err
}

// Prepared reads the reply to a Prepare, and returns the statement's id.
func (r *Results) Prepared() (id uint32, _ Result, _ error) {
	mark, rest, err := r.start()
	if err != nil || mark == markError {
		return 0, errorResult(rest), err
	}
	id = uint32(rest.integer(4))
	for _, count := range []uint64{rest.integer(2), rest.integer(2)} { // of columns and of parameters
		if count > 0 && r.Agreed&DeprecateEOF == 0 {
			count++
		}
		for ; count > 0 && err == nil; count-- {
			if err = r.Next(); err == nil {
				err = r.Finish()
			}
		}
	}
	return id, Result{}, err
}
