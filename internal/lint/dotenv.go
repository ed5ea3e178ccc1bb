package lint

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/joho/godotenv"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/faultproxy/faultproxy/internal/conf"
)

var (
	lineEnds     = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	bareName     = regexp.MustCompile(`(?m)^[ \t]*([A-Z_][A-Z0-9_]*)[ \t]*$`)
	variableName = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)
	base64Tail   = regexp.MustCompile(`^[A-Za-z0-9]*([a-z][A-Z0-9]|[0-9][a-zA-Z])[A-Za-z0-9]*==?$`)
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
	// Docker lets a name stand alone, to pass the caller's value on.
	lines := slices.Collect(strings.Lines(bareName.ReplaceAllString(text, "$1=") + "\n"))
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

func parseNames(lines []string) (names []string, ok bool) {
	values, err := godotenv.Unmarshal(strings.Join(lines, ""))
	names = slices.Collect(maps.Keys(values))
	// The last line of a wrapped, unquoted key reads as NAME=, and would be shown as a name.
	return names, err == nil && !slices.ContainsFunc(names, func(name string) bool {
		return !variableName.MatchString(name) || base64Tail.MatchString(name+"="+values[name]) && name != strings.ToUpper(name)
	})
}
