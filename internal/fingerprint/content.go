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
	"slices"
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
// A link counts as what it leads to, unless that is nothing or a loop.
func (s *Store) Local(ctx context.Context, path string) (string, error) {
	return s.walk(ctx, path, nil)
}

func (s *Store) walk(ctx context.Context, path string, above []fs.FileInfo) (string, error) {
	info, err := os.Stat(path)
	if err != nil || slices.ContainsFunc(above, func(dir fs.FileInfo) bool { return os.SameFile(dir, info) }) {
		if link, linkErr := os.Readlink(path); linkErr == nil && above != nil {
			return link, nil
		}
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
		digest, err := s.walk(ctx, filepath.Join(path, entry.Name()), append(above, info))
		if err != nil {
			return "", err
		}
		fmt.Fprintf(hash, "%q %t %q\n", entry.Name(), entry.IsDir(), digest)
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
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
	if info.Size() < largeFile {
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
