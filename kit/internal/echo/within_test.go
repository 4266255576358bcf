package echo

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyPathsThatStartInADirectoryAreMadeRelative(t *testing.T) {
	dir := t.TempDir()
	shorten := Within(dir, filepath.Join(dir, "release"), "", filepath.VolumeName(dir)+string(filepath.Separator))
	spell := func(text string) string { return strings.ReplaceAll(text, "DIR", filepath.ToSlash(dir)) }
	for message, want := range map[string]string{
		"DIR/a.csv":                       "a.csv",
		`rename DIR/a "DIR/b/c": denied`:  `rename a "b/c": denied`,
		"open DIR/release/a":              "open a",
		"DIR-old/a, /backupDIR/a, DIR/ x": "DIR-old/a, /backupDIR/a, DIR/ x",
		"s3://bucketDIR/a and /etc/hosts": "s3://bucketDIR/a and /etc/hosts",
	} {
		assert.Equal(t, spell(want), shorten(spell(message)))
	}
}
