package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban/internal/testkit"
)

func TestItWritesBothGreetings(t *testing.T) {
	t.Chdir(t.TempDir())
	main()
	require.Equal(t, map[string]string{"Go.txt": "Hello, Go", "世界.txt": "Hello, 世界"}, testkit.Tree(t, "out"))
}
