// Package fingerprint reads a Fingerprints directory in format 1, so that what it
// knew can be moved into ledgers. It has one file for each record, named by a hash.
package fingerprint

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"sync"

	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/record"
)

// A file is the header, the checksum of the rest, then strings with their lengths.
const (
	headerPrefix = "junban fingerprint "
	header       = headerPrefix + "1\n"
)

// ErrIncomplete means that a record is cut short, torn or voided, or no longer fits its task.
var ErrIncomplete = errors.New("its fingerprint was left unfinished, or no longer fits")

// A Store is a directory of records.
type Store struct {
	dir  string
	find func(record.Kind, string) output.Output

	workingDir, absDir string   // with links resolved
	dirs               sync.Map // what locate has made of directories
	keys               sync.Map // an output's place to the key of its task's record
	digests            sync.Map // of directories and huge files, by path and stamp
}

// Open returns the store in a directory, which need not exist. find returns the local output at a path.
func Open(dir string, find func(record.Kind, string) output.Output) *Store {
	s := &Store{dir: dir, find: find}
	s.workingDir, _ = os.Getwd()
	s.workingDir = resolved(s.workingDir)
	s.absDir = resolved(s.abs(dir))
	return s
}

func (s *Store) abs(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(s.workingDir, path)
}

// resolved resolves the links in as much of a path as exists.
func resolved(path string) string {
	target, err := filepath.EvalSymlinks(path)
	if parent := filepath.Dir(path); err != nil && parent != path {
		return filepath.Join(resolved(parent), filepath.Base(path))
	}
	return cmp.Or(target, path)
}

// locate spells a path from the store. That is one spelling however the path
// was given, and it holds when a tree moves together with its store.
func (s *Store) locate(path string) string {
	dir, name := filepath.Split(s.abs(path))
	known, ok := s.dirs.Load(dir)
	if !ok {
		target := resolved(dir)
		if rel, err := filepath.Rel(s.absDir, target); err == nil {
			target = rel
		}
		known, _ = s.dirs.LoadOrStore(dir, target)
	}
	return filepath.ToSlash(filepath.Join(known.(string), name))
}

// A stored is what a task ran on.
type stored struct {
	Version string
	Token   string // new with each run: it stands for outputs that have no content to compare
	Inputs  []input
	Needed  []input
}

// An input is one output of a required or needed task.
type input struct {
	Task   string
	Record string // the key of that task's own record; empty for an External
	Kind   kind
	Place  string
	Digest string
}

// A kind says how an input can be checked again without its task.
type kind string

const (
	file      kind = "file"
	directory kind = "dir"
	group     kind = "group" // a task without outputs; the digest is that of its record
)

// keyOf makes a file name from any text.
func keyOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

// digest sums up a record's inputs.
func (r *stored) digest() string {
	return keyOf(string(encode((&stored{Inputs: r.Inputs, Needed: r.Needed}).strings())))
}

func (r *stored) strings() []string {
	fields := append(make([]string, 0, 2+6*(len(r.Inputs)+len(r.Needed))), r.Version, r.Token)
	for role, inputs := range [][]input{r.Inputs, r.Needed} {
		for _, in := range inputs {
			fields = append(fields, "rn"[role:role+1], in.Task, in.Record, string(in.Kind), in.Place, in.Digest)
		}
	}
	return fields
}

// load returns a record, fs.ErrNotExist or ErrIncomplete.
func (s *Store) load(key string) (*stored, error) {
	fields, err := s.read(key)
	if err != nil {
		return nil, err
	} else if len(fields)%6 != 2 {
		return nil, ErrIncomplete
	}
	r := &stored{Version: fields[0], Token: fields[1]}
	for f := fields[2:]; len(f) > 0; f = f[6:] {
		list := &r.Inputs
		if f[0] == "n" {
			list = &r.Needed
		}
		*list = append(*list, input{f[1], f[2], kind(f[3]), f[4], f[5]})
	}
	return r, nil
}

func (s *Store) path(key string) string { return filepath.Join(s.dir, filepath.Base(key)) }

func (s *Store) read(key string) ([]string, error) {
	data, err := os.ReadFile(s.path(key))
	if err != nil {
		return nil, err
	}
	fields, err := decode(data)
	if err != nil && !errors.Is(err, ErrIncomplete) {
		err = fmt.Errorf("%s: %w", s.path(key), err)
	}
	return fields, err
}

func encode(fields []string) []byte {
	data := append([]byte(header), 0, 0, 0, 0)
	body := len(data)
	for _, field := range fields {
		data = append(binary.AppendUvarint(data, uint64(len(field))), field...)
	}
	binary.LittleEndian.PutUint32(data[len(header):], crc32.ChecksumIEEE(data[body:]))
	return data
}

func decode(data []byte) (fields []string, err error) {
	rest, ok := bytes.CutPrefix(data, []byte(header))
	if !ok && bytes.HasPrefix(data, []byte(headerPrefix)) && bytes.Contains(data, []byte("\n")) {
		return nil, errors.New("it was written by a newer Junban; upgrade this program, or give it another directory")
	}
	if !ok || len(rest) <= 4 || binary.LittleEndian.Uint32(rest) != crc32.ChecksumIEEE(rest[4:]) {
		return nil, ErrIncomplete
	}
	rest = rest[4:]
	for text := string(rest); len(rest) > 0; {
		size, n := binary.Uvarint(rest)
		if n <= 0 || size > uint64(len(rest)-n) {
			return nil, ErrIncomplete
		}
		end := n + int(size)
		fields, rest, text = append(fields, text[n:end]), rest[end:], text[end:]
	}
	return fields, nil
}
