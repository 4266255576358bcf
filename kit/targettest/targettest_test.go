package targettest

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/junban/junban"
	"github.com/stretchr/testify/assert"
)

// A naiveFile is a target as people first write one, and breaks every promise it can.
type naiveFile struct{ path string }

func (naiveFile) String() string { return "a file" }
func (naiveFile) BulkKey() any   { return nil }

func (f naiveFile) Exists(context.Context) (bool, error) {
	matches, _ := filepath.Glob(strings.ReplaceAll(f.path, "_", "?") + "*")
	return len(matches) > 0, nil
}

func (naiveFile) ExistAll(_ context.Context, targets []junban.Target) ([]bool, error) {
	return make([]bool, len(targets)), nil
}

func (naiveFile) Fingerprint(context.Context) (string, error) { return "constant", nil }

func (f naiveFile) Open(context.Context) (io.ReadCloser, error) {
	content, _ := os.ReadFile(f.path)
	return io.NopCloser(strings.NewReader(strings.TrimSpace(string(content)))), nil
}

func (f naiveFile) Write(_ context.Context, fill func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(f.path), 0o777); err != nil {
		return err
	}
	file, err := os.Create(f.path)
	if err != nil {
		return err
	}
	defer file.Close()
	return fill(file)
}

// A forgetful file has the interfaces for records, and nothing behind them.
type forgetful struct{ naiveFile }

func (forgetful) Record(context.Context) ([]byte, error)                   { return nil, nil }
func (forgetful) SwapRecord(context.Context, []byte, []byte) (bool, error) { return true, nil }
func (forgetful) Revision(context.Context) (string, error)                 { return "", nil }
func (forgetful) WouldKeep(context.Context, bool) string                   { return "all of it" }
func (forgetful) Claim(context.Context) (junban.Claim, error)              { return idleClaim{}, nil }

func (forgetful) SnapshotAll(_ context.Context, targets []junban.Target, _ junban.SnapshotOptions) (snapshots []*junban.Snapshot, _ error) {
	for _, t := range targets {
		exists, _ := t.Exists(context.Background())
		snapshots = append(snapshots, &junban.Snapshot{Exists: exists, Fingerprint: "another"})
	}
	return snapshots, nil
}

type idleClaim struct{ junban.Claim }

func (idleClaim) Unfinished() bool                      { return false }
func (idleClaim) Begin(context.Context) (string, error) { return "", nil }
func (idleClaim) Abort(context.Context) (string, error) { return "", nil }
func (idleClaim) Flush(context.Context) error           { return nil }
func (idleClaim) Commit(context.Context) error          { return nil }
func (idleClaim) Release()                              {}

func TestEveryCheckCanFail(t *testing.T) {
	for _, c := range checks {
		dir := t.TempDir()
		store := Store{
			Target:      func(name string) junban.Target { return naiveFile{filepath.Join(dir, name)} },
			Unreachable: naiveFile{"a\x00b"},
		}
		if !c.applies(store) && !strings.Contains(c.name, "Force") {
			store.Target = func(name string) junban.Target { return forgetful{naiveFile{filepath.Join(dir, name)}} }
		}
		if c.name == "ForceRedoes" {
			store.Make = func(ctx context.Context, target junban.Target, content string, midway func() error) error {
				if done, _ := target.Exists(ctx); done {
					return nil
				}
				return writeFile(ctx, target.(naiveFile), content, midway)
			}
		}
		assert.Error(t, c.run(t.Context(), store), c.name)
	}
}
