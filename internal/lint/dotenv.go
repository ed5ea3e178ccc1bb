package lint

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/dotenv"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/faultproxy/faultproxy/internal/conf"
)

var (
	lineEnds     = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	variableName = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)
	base64Tail   = regexp.MustCompile(`^[A-Za-z0-9]*([a-z][A-Z0-9]|[0-9][a-zA-Z])[A-Za-z0-9]*==?$`)
	separator    = regexp.MustCompile(`\d?[_.-]`)
	plainWord    = regexp.MustCompile(`^([A-Z]*|[a-z]*|[A-Z]?[a-z]{2,}([A-Z][a-z]{2,})*)$`)
)

// envNames returns the names in a dotenv file.
func envNames(path string) ([]string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	text = lineEnds.Replace(text) // or a comment would swallow the lines after it
	// Only names matter, so no value is interpolated, and a stray ${ in a password is no error.
	text = strings.ReplaceAll(text, "$", "%")
	lines := slices.Collect(strings.Lines(text + "\n"))
	if names, ok := parseNames(lines); ok {
		return names, nil
	}
	// The parser's own error quotes the file, values and all.
	good := len(lines) - 1
	for _, ok := parseNames(lines[:good]); !ok; _, ok = parseNames(lines[:good]) {
		good--
	}
	return nil, conf.Pos{File: path, Line: good + 1, Col: 1}.Errorf("want NAME=value here, with any quotes closed")
}

// parseNames refuses a name that may be part of a wrapped or badly quoted value, since findings show names.
func parseNames(lines []string) (names []string, ok bool) {
	bare := map[string]bool{}
	// A name may stand alone, to pass the caller's value on. It counts whether or not this caller has one.
	values, err := dotenv.UnmarshalWithLookup(strings.Join(lines, ""), func(name string) (string, bool) {
		bare[name] = true
		return "", true
	})
	if err != nil {
		return nil, false
	}
	for name, value := range values {
		onlyPadding := strings.Trim(value, "=") == ""
		switch {
		case !variableName.MatchString(name), bare[name] && !standsAlone(name, lines):
			return nil, false
		case name == strings.ToUpper(name):
		case bare[name] || onlyPadding && strings.Contains(name, "-"):
			if !madeOfWords(name) {
				return nil, false
			}
		case base64Tail.MatchString(name + "=" + value):
			return nil, false
		}
	}
	return slices.Collect(maps.Keys(values)), true
}

// standsAlone tells a bare name from text after a closing quote, which the parser also takes for one.
func standsAlone(name string, lines []string) bool {
	return slices.ContainsFunc(lines, func(line string) bool {
		line = strings.TrimSpace(line)
		return line == name || strings.TrimSpace(strings.TrimPrefix(line, "export")) == name
	})
}

// madeOfWords tells a name such as s3_bucket or logLevel from a piece of a random key.
func madeOfWords(name string) bool {
	return !slices.ContainsFunc(separator.Split(name, -1), func(part string) bool { return !plainWord.MatchString(part) })
}
