package fingerprint

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/junban/junban/internal/localfs"
	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/record"
)

// Convert returns the record of a task's outputs, with absolute places. Its error
// is fs.ErrNotExist if there is none, or ErrIncomplete.
func (s *Store) Convert(ctx context.Context, outputs []output.Output) (*record.Record, error) {
	// The first key has the record, and the others were left void.
	var keys []string
	for _, o := range outputs {
		name := o.String()
		if o.Place().Kind != record.Named {
			name = s.locate(name)
		}
		keys = append(keys, keyOf("output "+name))
	}
	slices.Sort(keys)
	old, err := s.load(keys[0])
	if errors.Is(err, fs.ErrNotExist) && slices.ContainsFunc(keys, func(key string) bool { _, err := os.Lstat(s.path(key)); return err == nil }) {
		err = ErrIncomplete
	}
	if err != nil {
		return nil, err
	}
	c := conversion{Store: s, ctx: ctx, seen: map[visit]bool{}}
	r := &record.Record{Version: old.Version, Generation: token(old.Token)}
	return r, errors.Join(c.add(old.Inputs, &r.Inputs, &r.Passed, false), c.add(old.Needed, &r.Needed, &r.Needed, true))
}

// token stands for a target with no content. One that was only found had none.
func token(text string) string {
	if text == "" {
		return "found"
	}
	return text
}

type conversion struct {
	*Store
	ctx  context.Context
	seen map[visit]bool
}

type visit struct {
	input
	to *[]record.Input
}

// add converts inputs into to, and what groups among them needed into passed. The tasks that
// were needed are not migrated while their parent is skipped, so with deep it takes in their inputs too.
func (c *conversion) add(inputs []input, to, passed *[]record.Input, deep bool) error {
	for _, in := range inputs {
		if c.seen[visit{in, to}] {
			continue
		}
		if c.seen[visit{in, to}] = true; in.Kind != group {
			*to = append(*to, c.convert(in))
		}
		if in.Record == "" || in.Kind != group && !deep {
			continue
		}
		behind, err := c.load(in.Record)
		if errors.Is(err, fs.ErrNotExist) && in.Kind == group { // a group of nothing had none
			behind, err = new(stored), nil
		}
		if errors.Is(err, fs.ErrNotExist) || err == nil && in.Kind == group && behind.digest() != in.Digest {
			err = ErrIncomplete
		}
		if err == nil {
			err = errors.Join(c.add(behind.Inputs, to, passed, deep), c.add(behind.Needed, passed, passed, deep))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *conversion) convert(in input) record.Input {
	e := record.Input{Kind: record.Named, Place: in.Place, Digest: record.OfText(token(in.Digest))}
	if in.Record != "" {
		e.Traits = record.Made | record.Tracked
	}
	switch in.Kind {
	case file:
		e.Kind = record.File
	case directory:
		e.Kind = record.Dir
	default:
		return e
	}
	o := c.find(e.Kind, filepath.ToSlash(in.Place))
	e.Place = o.Place().Path()
	// Only an ordinary file's digest is the same in both formats. Any other is
	// checked here: unknown then counts as unchanged, and is filled in.
	if info, err := os.Stat(in.Place); err == nil && (!info.Mode().IsRegular() || info.Size() > localfs.HugeFile) {
		if e.Digest = record.Changed; c.sumOnce(o) == in.Digest {
			e.Digest = record.Digest{}
		}
	}
	return e
}

func (c *conversion) sumOnce(o output.Output) string {
	type key struct {
		path string
		edit uint64
	}
	look, _ := o.Look(c.ctx, output.Reading{})
	digest, known := c.digests.Load(key{o.String(), look.Edit})
	if !known {
		digest, _ = sum(c.ctx, o.String(), nil) // what cannot be read has changed
		c.digests.Store(key{o.String(), look.Edit}, digest)
	}
	return digest.(string)
}
