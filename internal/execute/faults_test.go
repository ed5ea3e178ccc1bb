package execute

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseFault(t *testing.T) {
	for text, want := range map[string]string{
		":5432 down": `[{link: ":5432", down: true}]`,
		`api.test status=503 --match 'GET /a' first=2 optional`: `[{link: api.test, match: GET /a, status: 503, first: 2, optional: true}]`,
		`api.test status={code: 429, body: "a } b"} reset`:      `[{link: api.test, status: {code: 429, body: "a } b"}} {link: api.test, reset: true}]`,
		`{link: "*", from: worker, hang: 1s}`:                   `[{link: "*", from: worker, hang: 1s}]`,
	} {
		faults, err := ParseFault(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, fmt.Sprint(faults))
	}
	for text, want := range map[string]string{
		"api.test": "needs a destination and a fault", "api.test down --for": "needs a value", "api.test status={code: 1": "never closed", ":53 dns=timeout": "needs a host's name",
	} {
		_, err := ParseFault(text)
		assert.ErrorContains(t, err, want)
	}
}
