package execute

import (
	"fmt"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/console"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// ParseFault reads a YAML fault, or the words of faultproxy inject.
func ParseFault(text string) (faults []toxics.Fault, err error) {
	if text = strings.TrimSpace(text); strings.HasPrefix(text, "{") || strings.HasPrefix(text, "link: ") || strings.HasPrefix(text, "[{") {
		node, err := conf.Parse("", []byte(text))
		if err == nil {
			err = conf.Decoder{}.Decode(node, &faults)
		}
		return faults, err
	}
	words, err := splitWords(text)
	if err != nil {
		return nil, err
	}
	var args []string
	common := map[string]string{}
	for i := 0; i < len(words); i++ {
		key, value, joined := strings.Cut(strings.TrimPrefix(words[i], "--"), "=")
		switch {
		case i == 0 || key == "link" || !slices.Contains(conf.KeysOf[toxics.Fault](), key):
			args = append(args, words[i])
		case joined:
			common[key] = value
		case key == "optional":
			common[key] = "true"
		case i+1 < len(words):
			i++
			common[key] = words[i]
		default:
			return nil, fmt.Errorf("%s needs a value", words[i])
		}
	}
	if len(args) < 2 {
		return nil, fmt.Errorf("%q needs a destination and a fault, as in 'api.example.com status=503'", text)
	}
	return console.ParseFaults(args, common)
}

// splitWords splits at the spaces that are outside quotes and braces. It drops the quotes that are outside braces.
func splitWords(text string) (words []string, err error) {
	var word strings.Builder
	quote, depth := rune(0), 0
	for _, c := range text + " " {
		switch {
		case c == quote, quote == 0 && (c == '"' || c == '\''):
			quote ^= c
			if depth == 0 {
				continue
			}
		case quote != 0:
		case c == '{':
			depth++
		case c == '}':
			depth--
		case depth == 0 && (c == ' ' || c == '\t' || c == '\n'):
			if word.Len() > 0 {
				words = append(words, word.String())
			}
			word.Reset()
			continue
		}
		word.WriteRune(c)
	}
	if quote != 0 || depth != 0 {
		return nil, fmt.Errorf("a quote or a brace in %q is never closed", text)
	}
	return words, nil
}
