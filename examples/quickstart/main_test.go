package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban/internal/testkit"
)

func TestItCountsAgainAfterAnEdit(t *testing.T) {
	t.Chdir(t.TempDir())
	for text, want := range map[string]string{"a\nb\n": "2", "a\nb\nc\n": "3"} {
		require.NoError(t, os.WriteFile("go.mod", []byte(text), 0o666))
		main()
		require.JSONEq(t, want, testkit.Read(t, "out/go.mod.json"))
	}
}
