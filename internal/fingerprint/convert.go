package fingerprint

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/junban/junban/internal/localfs"
	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/record"
)

// keysOf names the records of a task's outputs. The first has the record, and the others were left void.
func (s *Store) keysOf(outputs []output.Output) (keys []string) {
	for _, o := range outputs {
		name := o.Place().Path()
		if o.Place().Kind != record.Named {
			name = s.locate(filepath.FromSlash(name))
		} else if former := FormerName(name); former != name && s.has(keyOf("output "+former)) {
			name = former
		}
		keys = append(keys, keyOf("output "+name))
	}
	slices.Sort(keys)
	return keys
}

// Has reports whether there is a record of any of a task's outputs, even a void one.
func (s *Store) Has(outputs []output.Output) bool {
	return slices.ContainsFunc(s.keysOf(outputs), s.has)
}

func (s *Store) has(key string) bool {
	_, err := os.Lstat(s.path(key))
	return err == nil
}

var azureAccount = regexp.MustCompile(`^(azblob://[^/@]+)@[^/]+`)

// FormerName returns what format 1 called a target that is not local. It left out Azure's storage account.
func FormerName(name string) string { return azureAccount.ReplaceAllString(name, "$1") }

// Convert returns the record of a task's outputs, with absolute places. Its error
// is fs.ErrNotExist if there is none, or ErrIncomplete.
func (s *Store) Convert(ctx context.Context, outputs []output.Output) (*record.Record, error) {
	if !s.Has(outputs) {
		return nil, fs.ErrNotExist
	}
	key := s.keysOf(outputs)[0]
	for _, o := range outputs {
		s.keys.Store(o.Place().Path(), key)
	}
	return s.convert(ctx, key)
}

// ConvertInput is Convert for one output, whose task is not at hand. Another
// output may hold its record, so it knows only those that a conversion has met.
func (s *Store) ConvertInput(ctx context.Context, o output.Output) (*record.Record, error) {
	key, met := s.keys.Load(o.Place().Path())
	if !met {
		return nil, fs.ErrNotExist
	}
	return s.convert(ctx, key.(string))
}

// Generation returns that of an output which a conversion has met, or "".
func (s *Store) Generation(o output.Output) string {
	if key, met := s.keys.Load(o.Place().Path()); met {
		if old, err := s.load(key.(string)); err == nil {
			return token(old.Token)
		}
	}
	return ""
}

func (s *Store) convert(ctx context.Context, key string) (*record.Record, error) {
	old, err := s.load(key)
	if errors.Is(err, fs.ErrNotExist) {
		err = ErrIncomplete
	}
	if err != nil {
		return nil, err
	}
	c := conversion{Store: s, ctx: ctx, seen: map[visit]bool{}}
	r := &record.Record{Flags: record.Migrated, Version: old.Version, Generation: token(old.Token)}
	if err := c.add(old.Inputs, &r.Inputs, &r.Passed); err != nil {
		return nil, err
	}
	return r, c.add(old.Needed, &r.Needed, &r.Needed)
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

// add converts inputs into to, and what groups among them needed into passed.
func (c *conversion) add(inputs []input, to, passed *[]record.Input) error {
	for _, in := range inputs {
		if c.seen[visit{in, to}] {
			continue
		}
		if c.seen[visit{in, to}] = true; in.Kind != group {
			*to = append(*to, c.entry(in))
			continue
		}
		behind, err := c.load(in.Record)
		if errors.Is(err, fs.ErrNotExist) { // a group of nothing had none
			behind, err = new(stored), nil
		}
		if err != nil {
			return err
		} else if behind.digest() != in.Digest {
			return ErrIncomplete
		} else if err := c.add(behind.Inputs, to, passed); err != nil {
			return err
		} else if err := c.add(behind.Needed, passed, passed); err != nil {
			return err
		}
	}
	return nil
}

func (c *conversion) entry(in input) record.Input {
	e := record.Input{Kind: record.Named, Place: in.Place, Digest: record.OfText(in.Digest)}
	if in.Record != "" {
		e.Traits, e.Digest = record.Made|record.Tracked, record.OfText(token(in.Digest))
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
	if e.Place = o.Place().Path(); in.Record != "" {
		c.keys.LoadOrStore(e.Place, in.Record)
	}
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
