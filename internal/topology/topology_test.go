package topology

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/conf"
)

func TestNullLeavesAVariableUnsetAndEmptyTextDoesNot(t *testing.T) {
	node, err := conf.Parse("f.yaml", []byte(`{A: null, B: ~, C: "", D: "null", E: 1.10}`))
	require.NoError(t, err)
	var env Env
	require.NoError(t, conf.Decoder{}.Decode(node, &env))
	assert.Equal(t, Env{"C": "", "D": "null", "E": "1.10"}, env)
}
