package blobtarget

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"github.com/junban/junban"
)

const (
	// flagSuffix names the object that marks its neighbour as unfinished,
	// whatever it holds. As a suffix, it comes with the neighbour in any listing.
	flagSuffix = ".junban-owed"

	flagKind      = "junban-owed"
	formatVersion = 1 // of flags and markers
	maxNoteBytes  = 256
)

// A flag is the state of an object's KEY.junban-owed.
type flag struct {
	up bool
	// debt is new each time a run forces the object. Only an attempt that began
	// afterwards may lower the flag, since an earlier one may have read old inputs.
	debt string
}

// owed asks only whether the flag is up.
func (o Object) owed(ctx context.Context) (bool, error) {
	attrs, err := o.bucket.attributes(ctx, o.key+flagSuffix)
	return attrs != nil, err
}

func (o Object) readFlag(ctx context.Context) (flag, error) {
	text, err := readNote(o.bucket.open(ctx, o.key+flagSuffix))
	if errors.Is(err, fs.ErrNotExist) {
		return flag{}, nil
	} else if err != nil {
		return flag{}, err
	}
	debt, err := parseNote(flagKind, text)
	return flag{up: true, debt: debt}, err
}

func (o Object) raiseFlag(ctx context.Context, debt string) error {
	return o.bucket.upload(ctx, o.key+flagSuffix, writeNote(flagKind, debt))
}

// A note is the content of a flag or a marker: one line, "KIND VERSION BODY".

func writeNote(kind, body string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := fmt.Fprintln(w, kind, formatVersion, body)
		return err
	}
}

// readNote takes the results of opening one.
func readNote(r io.ReadCloser, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer r.Close()
	text, err := io.ReadAll(io.LimitReader(r, maxNoteBytes))
	return string(text), err
}

// parseNote returns the body, or "" if the note is cut short or of another kind.
func parseNote(kind, text string) (string, error) {
	rest, ofKind := strings.CutPrefix(text, kind+" ")
	number, body, _ := strings.Cut(rest, " ")
	if version, _ := strconv.Atoi(number); ofKind && version > formatVersion {
		return "", junban.Permanent(fmt.Errorf("a newer version of Junban wrote its %s record: upgrade this program", kind))
	}
	if body, whole := strings.CutSuffix(body, "\n"); ofKind && whole {
		return body, nil
	}
	return "", nil
}
