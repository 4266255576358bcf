package flow

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	journalHeader = "junban-journal %d %d\n" // the version, and how many records were written with it
	stateVersion  = 1

	// owed takes the place of a digest for a job that must run even if its outputs exist.
	owed = "-"
)

// journal maps each job's name, or each output, to the digest of the definition that last finished it.
//
// It is written whole and flushed before a run starts. Lines that are added later are not flushed, since losing
// one only makes a job run again.
type journal struct {
	path    string
	digests map[string]string
	file    *os.File
}

func readJournal(path string) (*journal, error) {
	j := &journal{path: path, digests: map[string]string{}}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return j, nil
	} else if err != nil {
		return nil, err
	}
	header, records, complete := strings.Cut(string(data), "\n")
	var version, flushed int
	_, err = fmt.Sscanf(header+"\n", journalHeader, &version, &flushed)
	if version > stateVersion {
		return nil, tooNew(path, version)
	}
	for line := range strings.Lines(records) {
		digest, name, _ := strings.Cut(line, " ")
		name, whole := strings.CutSuffix(name, "\n")
		if !whole || digest != owed && len(digest) != digestLength {
			break
		}
		j.digests[name] = digest
		flushed--
	}
	if err != nil || !complete || flushed > 0 {
		return nil, fmt.Errorf("%s is damaged; delete it and run with --force, which redoes every job", path)
	}
	return j, nil
}

func tooNew(path string, version int) error {
	return fmt.Errorf("%s has format version %d, and this program reads version %d; use a newer Junban", path, version, stateVersion)
}

// open stores the digests as they now stand, and readies the file for add.
func (j *journal) open() (err error) {
	var text bytes.Buffer
	fmt.Fprintf(&text, journalHeader, stateVersion, len(j.digests))
	for _, name := range slices.Sorted(maps.Keys(j.digests)) {
		fmt.Fprintf(&text, "%s %s\n", j.digests[name], name)
	}
	if saved, _ := os.ReadFile(j.path); !bytes.Equal(saved, text.Bytes()) {
		if err := replaceFile(j.path, text.Bytes()); err != nil {
			return err
		}
	}
	j.file, err = os.OpenFile(j.path, os.O_WRONLY|os.O_APPEND, 0)
	return err
}

// add is safe for concurrent use, and leaves digests as it was.
func (j *journal) add(name, digest string) error {
	_, err := j.file.WriteString(digest + " " + name + "\n")
	return err
}

func (j *journal) close() error {
	if j.file == nil {
		return nil
	}
	return j.file.Close()
}

// replaceFile is all or nothing, even in a power cut. The flow's lock makes one scratch name enough.
func replaceFile(path string, data []byte) error {
	f, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600) // params may be secrets
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = dir.Sync() // not every system can flush a directory
		dir.Close()
	}
	return nil
}
