package yamledit_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban/kit/internal/yamledit"
)

func TestJSONKeepsItsLinesAndEveryDigit(t *testing.T) {
	document, _, fault := yamledit.Read([]byte("\n{\"a\":\r\n\t[1.10,\n\n\"\\ud83d\\ude00\\n\", {}],\n\"b\": null}"))
	require.Nil(t, fault)
	root := document.Content[0]
	list := yamledit.Lookup(root, "A")
	require.Len(t, list.Content, 3)
	assert.Equal(t, []string{"1.10", "😀\n"}, []string{list.Content[0].Value, list.Content[1].Value})
	assert.Equal(t, []int{2, 3, 5, 5, 6}, []int{root.Line, list.Line, list.Content[1].Line, list.Content[2].Line, root.Content[3].Line})
	assert.True(t, yamledit.IsNull(root.Content[3]))
}
