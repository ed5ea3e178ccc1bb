package lint

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/secret"
	"github.com/faultproxy/faultproxy/internal/service"
)

var (
	envReference = regexp.MustCompile(`\$\{env\.(\w+)`)
	assignment   = regexp.MustCompile(`\b([A-Z][A-Z0-9_]+)["']?\s*[:=]`)
	word         = regexp.MustCompile(`[\pL\pN_]{3,}`)
)

// Conceal masks what errors in files may quote: the values that the file takes from
// the environment, a credential set on the faulty line, and passwords in URLs.
func Conceal(err error, env service.Environment) error {
	if err == nil {
		return nil
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var errs []error
		for _, part := range joined.Unwrap() {
			errs = append(errs, Conceal(part, env))
		}
		return errors.Join(errs...)
	}
	placed, ok := errors.AsType[*conf.Error](err)
	if !ok {
		return errors.New(secret.HideForms(err.Error()))
	}
	source, _ := os.ReadFile(placed.Pos.File)
	var values secret.Set
	for _, match := range envReference.FindAllStringSubmatch(string(source), -1) {
		value, _ := env.Get(match[1])
		values.Add(value)
		values.Learn(match[1], value)
	}
	cause := values.Hide(placed.Err.Error())
	if lines := strings.Split(string(source), "\n"); 0 < placed.Pos.Line && placed.Pos.Line <= len(lines) {
		cause = hideCredential(cause, lines[placed.Pos.Line-1])
	}
	return errors.New(strings.Replace(err.Error(), placed.Err.Error(), cause, 1))
}

// hideCredential goes word by word, since a parser quotes only the part at which it stopped.
func hideCredential(message, line string) string {
	for _, match := range assignment.FindAllStringSubmatchIndex(line, -1) {
		if secret.Named(line[match[2]:match[3]]) {
			words := word.FindAllString(envReference.ReplaceAllString(line[match[1]:], ""), -1)
			return word.ReplaceAllStringFunc(message, func(w string) string {
				if slices.Contains(words, w) {
					return secret.Mask
				}
				return w
			})
		}
	}
	return message
}
