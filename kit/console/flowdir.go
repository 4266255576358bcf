package console

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/junban/junban/kit/flow"
	"github.com/junban/junban/kit/internal/flowstate"
)

// A flowDir is the flow files in a directory. All that it opens goes through inRoot, so nothing leads outside.
type flowDir struct {
	dir    string
	loader flow.Loader

	mu       sync.Mutex
	catalog  map[string]*listing
	listedIn string // where dir led when catalog was made

	whole sync.Map // by file, the last revision that was found to be read whole
}

func openFlowDir(loader flow.Loader) (*flowDir, error) {
	if loader.Root == "" {
		return nil, errors.New("console: Config.Dir is required")
	}
	state, err := flowstate.Locate(loader.Root, loader.State)
	if err != nil {
		return nil, err
	}
	loader.Root, loader.State = state.Named, state.State
	if _, err := inRoot(loader.Root, (*os.Root).Stat, "."); err != nil {
		return nil, fmt.Errorf("the console needs a directory of flows: %w", err)
	}
	return &flowDir{dir: loader.Root, loader: loader}, nil
}

// inRoot opens dir anew each time, so that the console follows a link from one release to the next.
func inRoot[T any](dir string, do func(*os.Root, string) (T, error), name string) (result T, err error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return result, err
	}
	defer root.Close()
	return do(root, name)
}

func (l *flowDir) stat(name string) (fs.FileInfo, error) { return inRoot(l.dir, (*os.Root).Stat, name) }

func (l *flowDir) path(file string) string { return filepath.Join(l.dir, file) }

// realDir returns where the directory's path now leads.
func (l *flowDir) realDir() string {
	resolved, _ := filepath.EvalSymlinks(l.dir)
	return resolved
}

// homes returns the directories whose paths are the server's own affair. Messages name files from there.
func (l *flowDir) homes() []string { return []string{l.dir, l.realDir(), l.loader.State} }

func checkName(file string) error {
	const maxBytes = 255
	odd := func(r rune) bool { return r == '/' || r == '\\' || unicode.IsControl(r) }
	if !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(file))) || len(file) > maxBytes ||
		strings.HasPrefix(file, ".") || strings.ContainsFunc(file, odd) || !utf8.ValidString(file) || !filepath.IsLocal(file) {
		return refuse(http.StatusBadRequest, "bad_name",
			"a flow's file name ends in .yaml, .yml or .json, does not begin with a dot, has no slash, and is at most %d bytes", maxBytes)
	}
	return nil
}

// read returns a file's text in UTF-8. If that cannot be done faithfully, the error comes with the bytes as they are:
// they must not reach an editor, whose next save would destroy what it could not show.
func (l *flowDir) read(file string) ([]byte, error) {
	data, err := l.readBytes(file)
	if err != nil {
		return nil, err
	}
	if len(data) <= flow.MaxBytes {
		if utf8.Valid(data) {
			return data, nil
		}
		if text, _, err := transform.Bytes(textunicode.BOMOverride(transform.Nop), data); err == nil && utf8.Valid(text) && !bytes.HasPrefix(data, byteOrderMark) {
			return text, nil
		}
	}
	_, err = flow.Parse(file, data) // for its account of what is wrong
	return data, problemsOf(file, cmp.Or(err, errors.New("the file is not UTF-8 text; save it as UTF-8")))
}

func (l *flowDir) readBytes(file string) ([]byte, error) {
	if err := checkName(file); err != nil {
		return nil, err
	}
	return l.readInRoot(file)
}

func (l *flowDir) readInRoot(file string) ([]byte, error) {
	// Before opening, which would wait for ever on a named pipe.
	if info, err := l.stat(file); err != nil || !info.Mode().IsRegular() {
		return nil, errNoFlow(file)
	}
	f, err := inRoot(l.dir, (*os.Root).Open, file)
	if err != nil {
		return nil, problemsOf(file, errors.Unwrap(err))
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, flow.MaxBytes+1))
}

func errNoFlow(file string) error { return notFound("there is no flow %q", file) }

// open returns the flow in file, which may have problems.
func (l *flowDir) open(file string) (*document, error) {
	source, err := l.read(file)
	if source != nil && !isFlow(source) {
		return nil, errNoFlow(file)
	}
	if err != nil {
		return nil, err
	}
	d := l.examine(file, source)
	l.noteWhole(d)
	return d, nil
}

func (l *flowDir) noteWhole(d *document) {
	if d.Flow != nil {
		l.whole.Store(d.File, d.Revision)
	}
}

// isWhole reports whether a flow holds all of file's source. Parsing a large one again would take seconds.
func (l *flowDir) isWhole(file string, source []byte) bool {
	if revision, _ := l.whole.Load(file); revision == revisionOf(source) {
		return true
	}
	_, whole := parse(file, source)
	return whole
}

// load returns the flow in file, ready to run.
func (l *flowDir) load(file string) (*flow.Graph, error) {
	d, err := l.open(file)
	if err != nil {
		return nil, err
	}
	return d.runnable()
}
