package targettest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/junban/junban"
)

func (s Store) file(name string) junban.FileTarget { return s.Target(name).(junban.FileTarget) }

func contentRoundTrips(ctx context.Context, s Store) error {
	file := s.file("a")
	for _, content := range []string{"", payload, "\xef\xbb\xbf\x00\xff\r\n", "short"} {
		err := cmp.Or(
			writeFile(ctx, file, content, carryOn),
			wantExists(ctx, file, true, fmt.Sprintf("after a write of %d bytes", len(content))),
			wantContent(ctx, file, content),
		)
		if err != nil {
			return err
		}
	}
	return nil
}

func missingFileDoesNotOpen(ctx context.Context, s Store) error {
	if _, err := readFile(ctx, s.file("a")); !errors.Is(err, fs.ErrNotExist) {
		return errors.Join(errors.New("Open of a missing file must fail with fs.ErrNotExist"), err)
	}
	return nil
}

func failedRewriteKeepsOldContent(ctx context.Context, s Store) error {
	file := s.file("a")
	if err := writeFile(ctx, file, "old", carryOn); err != nil {
		return err
	}
	var meanwhile error
	err := writeFile(ctx, file, payload, func() error {
		meanwhile = wantContent(ctx, file, "old")
		return errMidway
	})
	if err == nil {
		return errors.New("Write returned nil though fill failed")
	}
	return cmp.Or(meanwhile, wantContent(ctx, file, "old"))
}

// rivalWritesDoNotMix runs one whole write in the middle of another.
func rivalWritesDoNotMix(ctx context.Context, s Store) error {
	rival := strings.ToUpper(payload)
	err := writeFile(ctx, s.file("a"), payload, func() error { return writeFile(ctx, s.file("a"), rival, carryOn) })
	if err != nil {
		return err
	}
	if wantContent(ctx, s.file("a"), rival) == nil {
		return nil
	}
	return wantContent(ctx, s.file("a"), payload)
}

func readFile(ctx context.Context, file junban.FileTarget) (string, error) {
	r, err := file.Open(ctx)
	if err != nil {
		return "", err
	}
	defer r.Close()
	content, err := io.ReadAll(r)
	return string(content), err
}

func wantContent(ctx context.Context, file junban.FileTarget, want string) error {
	got, err := readFile(ctx, file)
	if err == nil && got != want {
		err = fmt.Errorf("%s holds %d bytes, %.20q, want %d bytes, %.20q", file, len(got), got, len(want), want)
	}
	return err
}
