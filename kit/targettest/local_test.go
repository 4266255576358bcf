package targettest_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/targettest"
)

func TestLocalFile(t *testing.T) {
	targettest.Run(t, func(t *testing.T) targettest.Store {
		dir := t.TempDir()
		return targettest.Store{
			Target:      func(name string) junban.Target { return junban.File(dir, name) },
			Unreachable: junban.File(dir, "a\x00b"),
		}
	})
}

func TestLocalDir(t *testing.T) {
	targettest.Run(t, func(t *testing.T) targettest.Store {
		dir := t.TempDir()
		return targettest.Store{
			Target: func(name string) junban.Target { return junban.Dir(dir, name) },
			Make: func(ctx context.Context, target junban.Target, content string, midway func() error) error {
				return target.(junban.LocalDirTarget).Stage(ctx, func(path string) error {
					if err := os.WriteFile(filepath.Join(path, "part"), []byte(content), 0o666); err != nil {
						return err
					}
					return midway()
				})
			},
		}
	})
}
