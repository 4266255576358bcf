package flow

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

// FuzzReadJSON holds readJSON to the tokens of the standard decoder.
func FuzzReadJSON(f *testing.F) {
	for _, seed := range []string{`{"a":[1,-0.5e+3,true,false,null],` + "\r\n\t" + `"b\\":"\"\ud83d\ude00\ud800","":{}}`, `1`, ` "ジ" `, `[[],""]`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !json.Valid([]byte(text)) || !utf8.ValidString(text) {
			return
		}
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		var compare func(n *yaml.Node)
		compare = func(n *yaml.Node) {
			token, err := decoder.Token()
			require.NoError(t, err)
			require.Equal(t, 1+strings.Count(text[:decoder.InputOffset()], "\n"), n.Line)
			if n.Kind == yaml.ScalarNode {
				want := scalarNode(token)
				require.Equal(t, []string{want.Tag, want.Value}, []string{n.Tag, n.Value})
				return
			}
			for _, child := range n.Content {
				compare(child)
			}
			end, err := decoder.Token()
			require.NoError(t, err)
			require.Equal(t, map[yaml.Kind]json.Delim{yaml.MappingNode: '}', yaml.SequenceNode: ']'}[n.Kind], end)
		}
		document, _ := readJSON([]byte(text))
		compare(document.Content[0])
	})
}
