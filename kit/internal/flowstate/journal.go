package flowstate

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
)

const (
	journalHeader  = "junban-journal %d %d\n" // the version, and how many entries were written with it
	journalVersion = 2
	digestLength   = 32
)

// Status is how far a job has got. It is empty for one that a journal does not have.
type Status string

// The statuses.
const (
	Dirty    Status = "dirty"     // it must run, even if its outputs exist
	AllDirty Status = "all-dirty" // so must every Go task that it needs
	Begun    Status = "begun"
	Passed   Status = "passed" // the run went on without it: it was skipped, or allowed to fail
	Finished Status = "finished"
	Suspect  Status = "suspect" // it finished, but another run has started since, and may have overwritten its files
)

// Entry is what a journal holds for one name.
type Entry struct {
	Status Status
	Record string // any bytes
}

// Done reports whether the job finished.
func (e Entry) Done() bool { return e.Status == Finished || e.Status == Suspect }

// Digest returns what version 1 kept in place of a record, or nothing. No record is 32 hexadecimal digits.
func (e Entry) Digest() string {
	if _, err := hex.DecodeString(e.Record); len(e.Record) != digestLength || err != nil {
		return ""
	}
	return e.Record
}

// Journal maps names, which hold no line break, to entries. It is safe for concurrent use.
//
// It is written whole and flushed before a run starts. Lines that are added later are not flushed, since losing
// one only makes a job run again.
type Journal struct {
	path string

	mu      sync.Mutex
	entries map[string]Entry
	file    *os.File // nil until it is stored
}

func readJournal(path string) (*Journal, error) {
	j := &Journal{path: path, entries: map[string]Entry{}}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return j, nil
	} else if err != nil {
		return nil, err
	}
	header, lines, complete := strings.Cut(string(data), "\n")
	var version, flushed int
	_, err = fmt.Sscanf(header+"\n", journalHeader, &version, &flushed)
	if version > journalVersion {
		return nil, tooNew(path, version, journalVersion)
	}
	parse := parseLine
	if version == 1 {
		parse = parseVersion1Line
	}
	for line := range strings.Lines(lines) {
		line, whole := strings.CutSuffix(line, "\n")
		name, entry, ok := parse(line)
		if !whole || !ok {
			break
		}
		j.entries[name] = entry
		flushed--
	}
	if err != nil || !complete || flushed > 0 {
		return nil, fmt.Errorf("%s is damaged; delete it and run with --force, which redoes every job", path)
	}
	return j, nil
}

func appendLine(text []byte, name string, e Entry) []byte {
	return fmt.Appendf(text, "%s %s %s\n", e.Status, base64.RawStdEncoding.EncodeToString([]byte(e.Record)), name)
}

func parseLine(line string) (name string, e Entry, ok bool) {
	status, rest, _ := strings.Cut(line, " ")
	encoded, name, named := strings.Cut(rest, " ")
	record, err := base64.RawStdEncoding.DecodeString(encoded)
	return name, Entry{Status(status), string(record)}, named && err == nil && slices.Contains([]Status{Dirty, AllDirty, Begun, Passed, Finished, Suspect}, Status(status))
}

func parseVersion1Line(line string) (name string, e Entry, ok bool) {
	digest, name, _ := strings.Cut(line, " ")
	if digest == "-" {
		return name, Entry{Status: Dirty}, true
	}
	return name, Entry{Finished, digest}, len(digest) == digestLength
}

// Get returns name's entry, or the zero Entry.
func (j *Journal) Get(name string) Entry {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.entries[name]
}

// Set changes name's entry. Before Run.Begin it writes nothing and cannot fail.
func (j *Journal) Set(name string, e Entry) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.entries[name] == e {
		return nil
	}
	if j.file != nil {
		if _, err := j.file.Write(appendLine(nil, name, e)); err != nil {
			return err
		}
	}
	j.entries[name] = e
	return nil
}

// Len returns the number of entries.
func (j *Journal) Len() int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.entries)
}

// Drop takes names out of a journal that no run adds to, and removes its file when none is left.
func (j *Journal) Drop(names []string) error {
	j.mu.Lock()
	for _, name := range names {
		delete(j.entries, name)
	}
	j.mu.Unlock()
	switch {
	case j.Len() == 0:
		return os.RemoveAll(j.path)
	case len(names) == 0 || isGone(j.path):
		return nil
	}
	return errors.Join(j.store(), j.close())
}

// store writes the entries as they now stand, and readies the file for Set.
func (j *Journal) store() (err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	text := fmt.Appendf(nil, journalHeader, journalVersion, len(j.entries))
	for _, name := range slices.Sorted(maps.Keys(j.entries)) {
		text = appendLine(text, name, j.entries[name])
	}
	j.file.Close() // it may be nil, and holds nothing that text does not
	if saved, _ := os.ReadFile(j.path); !bytes.Equal(saved, text) {
		if err := writeFile(j.path, text); err != nil {
			return err
		}
	}
	j.file, err = os.OpenFile(j.path, os.O_WRONLY|os.O_APPEND, 0)
	return err
}

func (j *Journal) close() error {
	if j.file == nil {
		return nil
	}
	return j.file.Close()
}
