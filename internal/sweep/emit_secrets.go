package sweep

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/secret"
	"github.com/faultproxy/faultproxy/internal/service"
)

// secretsAsVariables refers to each credential in a command by the caller's variable that holds it.
// For one that none holds it makes up a name, and returns those too.
func secretsAsVariables(command *conf.Node, env service.Environment) (_ *conf.Node, unnamed []string) {
	nameOf := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if variableName.MatchString(name) && (nameOf[env[name]] == "" || secret.Named(name)) {
			nameOf[env[name]] = name
		}
	}
	reference := func(credential string) string {
		if nameOf[credential] == "" {
			unnamed = append(unnamed, fmt.Sprint("FAULTPROXY_SECRET_", len(unnamed)+1))
			nameOf[credential] = unnamed[len(unnamed)-1]
		}
		return "\x00{env." + nameOf[credential] + "}"
	}
	// While credentials are looked for, each dollar sign that was typed stands as it was, and ours stand as zero bytes.
	words := make([]string, len(command.Items))
	for i, item := range command.Items {
		words[i] = strings.NewReplacer("$$", "$", "$", "\x00").Replace(item.Text)
	}
	for i, word := range secret.ReplaceInArguments(words, reference) {
		words[i] = strings.ReplaceAll(literal(word), "\x00", "$")
	}
	return conf.Encode(words), unnamed
}
