package mysqlwire

import (
	"bufio"
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/proto/framertest"
)

func packets(messages ...string) (all []byte) {
	for i, message := range messages {
		all = append(all, Packet(byte(i+1), message)...)
	}
	return all
}

// FuzzResults holds that what is found, and where it ends, does not depend on how the bytes were cut.
func FuzzResults(f *testing.F) {
	const ok, eof = "\x00\x01\x00\x0b\x00\x00\x00", "\xfe\x00\x00\x02\x00"
	f.Add(packets(ok, "\x01", "\x03def", eof, "\x011", "", eof), []byte{0, 5}, byte(0), false)
	f.Add(packets("\x01", "\x03def", "\x00\x00\x01", "\xff\xff\xff", Error(1213, "40001", "a")), []byte{}, byte(0), true)
	f.Add(packets("\x00\x07\x00\x00\x00\x01\x00\x01\x00\x00\x00\x00", "\x03def", eof, "\x03def", eof), []byte{2}, byte(1), false)
	f.Add([]byte("\xff\xff\xff\x01\xfeshort"), []byte{}, byte(2), false)
	f.Fuzz(func(t *testing.T, data, sizes []byte, form byte, noEOF bool) {
		read := func(sizes []byte) (found []Result, ends []int, err error) {
			stream := &framertest.Stream{Data: data, Sizes: sizes}
			r := &Results{Reader: Reader{In: bufio.NewReader(stream)}, Agreed: map[bool]Capabilities{true: DeprecateEOF}[noEOF]}
			prepared := func() (Result, error) { _, result, err := r.Prepared(); return result, err }
			one := []func() (Result, error){r.Result, prepared, r.List, r.Authentication, r.Single}[form%5]
			for err = r.Next(); err == nil; err = r.Next() {
				result, err := one()
				if err != nil {
					return found, ends, err
				}
				found, ends = append(found, result), append(ends, stream.Given-r.In.Buffered())
			}
			return found, ends, err
		}
		var found []Result
		var ends []int
		var err error
		framertest.CheckAllocation(t, len(data), func() { found, ends, err = read(nil) })
		again, endsAgain, errAgain := read(sizes)
		require.Equal(t, found, again)
		require.Equal(t, ends, endsAgain)
		require.Equal(t, err, errAgain)
	})
}

func FuzzCommands(f *testing.F) {
	f.Add(Packet(0, "\x03\x01\x01\x00\x01\xfe\x00\x01a\x011select 1; do `a`"))
	f.Add(Packet(0, "\x03\xfe\xff\xff\xff\xff\xff\xff\xff\xff\x01"))
	f.Add(Packet(0, "\x0a8\x00idid-salt-12\x00\x00\x02\x08\x02\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if IsGreeting(data) {
			greeting := Greeting(bytes.Clone(data))
			greeting.Offer(TLS | DeprecateEOF)
			require.Equal(t, TLS|DeprecateEOF, greeting.Capabilities())
		}
		framertest.CheckAllocation(t, len(data), func() {
			r := Reader{In: bufio.NewReader(&framertest.Stream{Data: data})}
			for r.Next() == nil {
				body, _ := r.Body()
				Syntax{}.Split(QueryText(body, QueryAttributes))
				_ = r.Finish()
			}
		})
	})
}

// FuzzScrub holds that nothing of a value is shown, quoted as drivers quote it.
func FuzzScrub(f *testing.F) {
	for _, value := range []string{"a", `it's`, `\`, `"; -- `, "*/ #\n`"} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		for syntax, quoted := range map[Syntax]string{
			{}: strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(value), {true}: strings.ReplaceAll(value, "'", "''"),
		} {
			require.Equal(t, []string{"SET a = ?", "DO ?"}, syntax.Split("SET a = '"+quoted+"'; DO 1"))
		}
	})
}

func TestScrubAndSplit(t *testing.T) {
	for sql, want := range map[string]string{
		"/*!40101 SET NAMES utf8 */": "SET NAMES utf8", "select `a'b`, \"x\", 0xAB, x'AB', 1--2 -- c": "select `a'b`, ?, ?, x?, ?--?",
		"CREATE USER a IDENTIFIED BY 'b';": "CREATE USER a IDENTIFIED BY ?",
	} {
		assert.Equal(t, want, Syntax{}.Scrub(sql))
	}
	assert.Nil(t, Syntax{}.Split("CREATE PROCEDURE p() BEGIN DO 1; DO 2; END"))
	assert.Equal(t, []string{"BEGIN", "IF a THEN DO ?; END IF"}, Syntax{}.Split("BEGIN; IF a THEN DO 1; END IF;"))
}

func TestTheAttributesOfAQueryAreLeftOut(t *testing.T) {
	const stringNullAndLong = "\x03\x03\x01\x02\x01" + "\xfe\x00\x01a" + "\x03\x00\x01b" + "\x08\x80\x01c" + "\x06secret" + "12345678"
	assert.Equal(t, "DO 1", QueryText(stringNullAndLong+"DO 1", QueryAttributes))
	assert.Equal(t, "DO 1", QueryText(NewQuery("DO 1", QueryAttributes), QueryAttributes))
}
