package fingerprint

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// largeFile is the size from which a remembered digest is cheaper than reading.
const largeFile = 64 << 10

var buffers = sync.Pool{New: func() any { return new([largeFile]byte) }}

// Sum hashes a stream.
func Sum(ctx context.Context, r io.Reader) (string, error) {
	buffer := buffers.Get().(*[largeFile]byte)
	defer buffers.Put(buffer)
	hash := sha256.New()
	for ctx.Err() == nil {
		n, err := io.CopyBuffer(hash, io.LimitReader(r, 256*largeFile), buffer[:])
		if err != nil || n < 256*largeFile {
			return hex.EncodeToString(hash.Sum(nil)), err
		}
	}
	return "", ctx.Err()
}

// Local hashes a file, or the names and contents of all that is in a directory.
// A link counts as the file that it leads to, or else as its text.
func (s *Store) Local(ctx context.Context, path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	} else if !info.IsDir() {
		return s.file(ctx, path, info)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	for _, entry := range entries {
		digest, err := s.entry(ctx, filepath.Join(path, entry.Name()), entry)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(hash, "%q %t %q\n", entry.Name(), entry.IsDir(), digest)
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

func (s *Store) entry(ctx context.Context, path string, entry fs.DirEntry) (string, error) {
	if entry.Type() == fs.ModeSymlink {
		if info, err := os.Stat(path); err != nil || info.IsDir() {
			return os.Readlink(path)
		}
	}
	return s.Local(ctx, path)
}

func (s *Store) file(ctx context.Context, path string, info fs.FileInfo) (string, error) {
	if !info.Mode().IsRegular() { // reading a pipe would use it up
		return info.Mode().Type().String(), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if info.Size() < largeFile || s.Dir == "" {
		return Sum(ctx, file)
	}
	key := Key("file " + path)
	before, changed := stamp(file)
	if known, _ := s.read(key); len(known) == 2 && known[0] == before && before != "" {
		return known[1], nil
	}
	settled := awaitTick(changed)
	digest, err := Sum(ctx, file)
	if after, _ := stamp(file); err == nil && settled && after == before {
		err = s.write(key, 0, encode([]string{before, digest}))
	}
	return digest, err
}

// awaitTick reports whether any later edit will get a later change time. File
// clocks tick coarsely, and a short wait here saves reading the file next time.
func awaitTick(changed time.Time) bool {
	const fineTick, coarseTick = 20 * time.Millisecond, 2 * time.Second
	age := time.Since(changed)
	if changed.Nanosecond() == 0 || age < -fineTick {
		return age > coarseTick
	}
	time.Sleep(fineTick - age)
	return true
}
