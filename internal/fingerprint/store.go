// Package fingerprint remembers what each task last ran on, and hashes local files.
//
// The store is a directory with one file per record. In a shared log, a cut at
// a record's edge would look like a task with no record, and be adopted; here
// any cut, or any torn write by two processes, fails a checksum.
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
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// A file is the header, the checksum of the rest, then strings with their lengths.
const (
	headerPrefix = "junban fingerprint "
	header       = headerPrefix + "1\n"
)

// ErrDamaged means that a record is cut short, torn or voided.
var ErrDamaged = errors.New("the record is incomplete")

// A Store is a directory of records.
type Store struct {
	Dir      string
	ReadOnly bool // writes do nothing

	workingDir, absDir string   // with links resolved
	dirs               sync.Map // what Locate has made of directories
}

// Open returns the store in a directory, which need not exist.
func Open(dir string, readOnly bool) *Store {
	s := &Store{Dir: dir, ReadOnly: readOnly}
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

// Locate spells a path from the store. That is one spelling however the path
// was given, and it holds when a tree moves together with its store.
func (s *Store) Locate(path string) string {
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

// A Record is what a task ran on.
type Record struct {
	Version string
	Token   string // new with each run: it stands for outputs that have no content to compare
	Inputs  []Input
	Needed  []Input
}

// An Input is one output of a required or needed task.
type Input struct {
	Task   string
	Record string // the key of that task's own record; empty for an External
	Kind   Kind
	Place  string
	Digest string
}

// A Kind says how an input can be checked again without its task.
type Kind string

// The kinds.
const (
	File  Kind = "file"
	Dir   Kind = "dir"
	Group Kind = "group" // a task without outputs; the digest is that of its record
	Other Kind = "other"
)

// Key makes a file name from any text.
func Key(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

// Digest sums up a record's inputs.
func (r *Record) Digest() string {
	return Key(string(encode((&Record{Inputs: r.Inputs, Needed: r.Needed}).strings())))
}

func (r *Record) strings() []string {
	fields := append(make([]string, 0, 2+6*(len(r.Inputs)+len(r.Needed))), r.Version, r.Token)
	for role, inputs := range [][]Input{r.Inputs, r.Needed} {
		for _, in := range inputs {
			fields = append(fields, "rn"[role:role+1], in.Task, in.Record, string(in.Kind), in.Place, in.Digest)
		}
	}
	return fields
}

// Load returns a record, fs.ErrNotExist or ErrDamaged.
func (s *Store) Load(key string) (*Record, error) {
	fields, err := s.read(key)
	if err != nil {
		return nil, err
	} else if len(fields)%6 != 2 {
		return nil, ErrDamaged
	}
	r := &Record{Version: fields[0], Token: fields[1]}
	for f := fields[2:]; len(f) > 0; f = f[6:] {
		list := &r.Inputs
		if f[0] == "n" {
			list = &r.Needed
		}
		*list = append(*list, Input{f[1], f[2], Kind(f[3]), f[4], f[5]})
	}
	return r, nil
}

// Has reports whether there is a record, damaged or not.
func (s *Store) Has(key string) bool {
	_, err := os.Lstat(s.path(key))
	return err == nil
}

// Save stores a record.
func (s *Store) Save(key string, r *Record) error { return s.write(key, 0, encode(r.strings())) }

// Adopt stores a record unless another process has just stored one.
func (s *Store) Adopt(key string, r *Record) error {
	if err := s.write(key, os.O_EXCL, encode(r.strings())); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// Void leaves a damaged record, so that the task is stale until the next Save.
// It works by the file's size, which a journal keeps in order with later changes.
func (s *Store) Void(keys ...string) error {
	for _, key := range keys {
		if err := s.write(key, 0, []byte(header[:1])); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) path(key string) string { return filepath.Join(s.Dir, filepath.Base(key)) }

// write works in place: ext4 flushes a file that is renamed over another, or
// emptied and written again, and that costs more than the rest of a task.
func (s *Store) write(key string, flag int, data []byte) error {
	if s.ReadOnly {
		return nil
	}
	file, err := os.OpenFile(s.path(key), os.O_WRONLY|os.O_CREATE|flag, 0o666)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil {
		err = file.Truncate(int64(len(data)))
	}
	return errors.Join(err, file.Close())
}

func (s *Store) read(key string) ([]string, error) {
	data, err := os.ReadFile(s.path(key))
	if err != nil {
		return nil, err
	}
	fields, err := decode(data)
	if err != nil && !errors.Is(err, ErrDamaged) {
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
		return nil, ErrDamaged
	}
	rest = rest[4:]
	for text := string(rest); len(rest) > 0; {
		size, n := binary.Uvarint(rest)
		if n <= 0 || size > uint64(len(rest)-n) {
			return nil, ErrDamaged
		}
		end := n + int(size)
		fields, rest, text = append(fields, text[n:end]), rest[end:], text[end:]
	}
	return fields, nil
}
