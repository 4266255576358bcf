package history

import (
	"database/sql"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/junban/junban/kit/internal/flowstate"
)

const logsDir = "logs"

func (s *Store) ownLog(id int64) string { return s.path(logsDir, fmt.Sprintf("%d.log", id)) }

// writeText puts a batch's lines in their files, which must come before the rows that point there. It may be repeated.
func (s *Store) writeText(id int64, b logBatch) error {
	for _, writer := range b.writers {
		writer.Flush()
	}
	if len(b.text) == 0 {
		return nil
	}
	if err := s.checkInPlace(); err != nil { // the ID may be another run's by now
		return err
	}
	file, err := flowstate.Create(s.ownLog(id), os.O_WRONLY)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(b.text, b.at)
	return errors.Join(err, file.Close())
}

func (s *Store) insertLog(tx *sql.Tx, id int64, b logBatch) error {
	err := insertAll(tx, `INSERT INTO log_files VALUES `, b.files, func(args []any, f *logFile) []any {
		path := f.path
		if within, err := filepath.Rel(s.state.Path(), path); err == nil && filepath.IsLocal(within) { // so that state can be moved
			path = within
		}
		return append(args, id, int64(f.number), filepath.ToSlash(path))
	})
	if err != nil {
		return err
	}
	return insertAll(tx, `INSERT INTO logs VALUES `, b.chunks, func(args []any, c *chunk) []any {
		return append(args, id, c.N, c.last, int64(c.Task), int64(c.Attempt), micros(c.Time), c.Level, c.Stream, "",
			int64(c.file), c.at, c.size, int64(c.crc), string(c.Note))
	})
}

// A logReader reads a run's chunks, and keeps the last file open.
type logReader struct {
	store *Store
	run   int64

	file   *os.File
	path   string // the file's, as log_files has it
	buffer []byte
}

// read returns a chunk's text, or nothing if the file no longer has that. An empty path is the run's own file.
func (r *logReader) read(path string, c *chunk) (text string, err error) {
	if r.file == nil || path != r.path {
		r.close()
		r.path = path
		if r.file, err = os.Open(r.locate(path)); errors.Is(err, fs.ErrNotExist) {
			return "", nil
		} else if err != nil {
			return "", err
		}
	}
	if c.size < 0 || c.size > maxChunkBytes+maxLineBytes {
		return "", r.store.damaged(fmt.Errorf("line %d of run %d has no such size", c.N, r.run))
	}
	r.buffer = append(r.buffer[:0], make([]byte, c.size)...)
	if _, err := r.file.ReadAt(r.buffer, c.at); err != nil && !errors.Is(err, io.EOF) {
		return "", err
	} else if err != nil || crc32.Checksum(r.buffer, crcTable) != c.crc {
		return "", nil
	}
	return string(r.buffer), nil
}

func (r *logReader) locate(path string) string {
	switch path = filepath.FromSlash(path); {
	case path == "":
		return r.store.ownLog(r.run)
	case filepath.IsAbs(path):
		return path
	}
	return r.store.state.Path(path)
}

func (r *logReader) close() { r.file.Close() } // it may be nil, and was only read
