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
	"strings"
)

// sum hashes a file, or the names and contents of all that is in a directory, as format 1 did.
func sum(ctx context.Context, path string, above []fs.FileInfo) (string, error) {
	info, err := os.Stat(path)
	if err != nil || slices.ContainsFunc(above, func(dir fs.FileInfo) bool { return os.SameFile(dir, info) }) {
		if link, linkErr := os.Readlink(path); linkErr == nil && above != nil {
			return link, nil
		}
		return "", err
	} else if !info.IsDir() {
		return sumFile(path, info)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, ".junban-") || strings.Contains(name, ".junban-kept") { // these are newer than the record
			continue
		} else if err := ctx.Err(); err != nil {
			return "", err
		}
		digest, err := sum(ctx, filepath.Join(path, entry.Name()), append(above, info))
		if err != nil {
			return "", err
		}
		fmt.Fprintf(hash, "%q %t %q\n", entry.Name(), entry.IsDir(), digest)
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

func sumFile(path string, info fs.FileInfo) (string, error) {
	if !info.Mode().IsRegular() {
		return info.Mode().Type().String(), nil
	}
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, f)
	return hex.EncodeToString(hash.Sum(nil)), err
}
