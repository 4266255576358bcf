package junban

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/junban/junban/internal/fingerprint"
)

// contents returns what settled tasks are as inputs.
func (f *fingerprints) contents(ctx context.Context, n *nodes, tasks []int32) (inputs []fingerprint.Input, err error) {
	for _, i := range tasks {
		content, err := f.content(ctx, n, i)
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, content...)
	}
	return sortInputs(inputs), nil
}

// content sums up a task once in a run, and only if another asks.
func (f *fingerprints) content(ctx context.Context, n *nodes, i int32) (_ []fingerprint.Input, err error) {
	p := f.of(i)
	p.summing.Lock()
	defer p.summing.Unlock()
	if p.content == nil {
		p.content, err = f.sumUp(ctx, n, i)
		p.content = sortInputs(p.content)
	}
	return p.content, err
}

func sortInputs(inputs []fingerprint.Input) []fingerprint.Input {
	slices.SortFunc(inputs, func(a, b fingerprint.Input) int {
		return cmp.Or(cmp.Compare(a.Task, b.Task), cmp.Compare(a.Place, b.Place))
	})
	return slices.Compact(inputs)
}

func (f *fingerprints) sumUp(ctx context.Context, n *nodes, i int32) (inputs []fingerprint.Input, err error) {
	in := fingerprint.Input{Task: n.id(i), Record: f.keys(n, i)[0]}
	if !n.is(i, hasOutputs) {
		in.Kind, in.Digest = fingerprint.Group, "unknown" // in a plan, when its inputs would be rebuilt
		if now := f.of(i).now; now != nil {
			in.Digest = now.Digest()
		}
		return []fingerprint.Input{in}, nil
	}
	for _, output := range n.outputsOf(i) {
		in.Place = output.String()
		if in.Kind, in.Digest, err = f.digest(ctx, output, in.Record); err != nil {
			return nil, fmt.Errorf("taking the fingerprint of its input %s: %w", output, err)
		}
		inputs = append(inputs, in)
	}
	return inputs, nil
}

func (f *fingerprints) digest(ctx context.Context, output Target, record string) (kind fingerprint.Kind, digest string, err error) {
	switch t := output.(type) {
	case Fingerprinter:
		digest, err = t.Fingerprint(ctx)
	case local:
		if kind = fingerprint.File; t.place().isDir {
			kind = fingerprint.Dir
		}
		digest, err = f.store.Local(ctx, t.place().path)
		return kind, digest, err
	case FileTarget:
		r, openErr := t.Open(ctx)
		if err = openErr; err == nil {
			defer r.Close()
			digest, err = fingerprint.Sum(ctx, r)
		}
	default:
		if record == "" { // an External with no content never changes
			break
		}
		last, loadErr := f.store.Load(record)
		if err = loadErr; err == nil {
			digest = last.Token
		}
	}
	return fingerprint.Other, digest, err
}

// recall says why what a task needed last time is no longer the same, or "".
// Those tasks cannot be had without running it, so this goes by their records:
// each must have run on inputs that are unchanged, and so on upstream.
func (f *fingerprints) recall(ctx context.Context, a *attempt, needed []fingerprint.Input) string {
	return (&recollection{f, ctx, a, map[string]bool{}}).inputs(needed)
}

type recollection struct {
	*fingerprints
	ctx  context.Context
	a    *attempt
	seen map[string]bool // records
}

func (c *recollection) inputs(inputs []fingerprint.Input) string {
	for _, in := range inputs {
		c.mu.Lock()
		why, known := c.recalled[in]
		c.mu.Unlock()
		if !known {
			why = c.input(in)
			c.mu.Lock()
			c.recalled[in] = why
			c.mu.Unlock()
		}
		if why != "" {
			return why
		}
	}
	return ""
}

func (c *recollection) input(in fingerprint.Input) string {
	if i, ok := c.byID()[in.Task]; ok {
		return c.inGraph(in, i)
	}
	// The record comes first: once that is fresh, this run will not rebuild the output.
	if in.Record != "" && !c.seen[in.Record] {
		c.seen[in.Record] = true
		last, err := c.store.Load(in.Record)
		if errors.Is(err, fs.ErrNotExist) && in.Kind == fingerprint.Group {
			last, err = new(fingerprint.Record), nil
		}
		if err != nil {
			return "the fingerprint of " + in.Task + ", which it needed, is incomplete"
		}
		if why := c.inputs(slices.Concat(last.Inputs, last.Needed)); why != "" {
			return why
		} else if in.Kind == fingerprint.Group && last.Digest() != in.Digest {
			return c.change(in)
		}
	}
	switch in.Kind {
	case fingerprint.Group:
		return ""
	case fingerprint.Other:
		return "it needed " + in.Place + ", which only running it can check"
	}
	if exists, _ := (localPlace{in.Place, in.Kind == fingerprint.Dir}).exists(c.ctx); !exists {
		return "its input " + in.Place + " is missing or unfinished"
	}
	if digest, _ := c.store.Local(c.ctx, in.Place); digest != in.Digest {
		return c.change(in)
	}
	return ""
}

// inGraph waits for a task that this run has anyway, and may be about to rebuild.
func (c *recollection) inGraph(in fingerprint.Input, i int32) string {
	r := c.run
	r.enter()
	if err := r.waitFor(c.ctx, c.a, []int32{i}); err != nil {
		return in.Task + ", which it needed, could not be checked"
	}
	n := r.nodes.Load()
	r.mu.Lock()
	pending := r.plan && r.madeAnew(n, i)
	r.mu.Unlock()
	if pending {
		return "its input " + in.Task + " would be rebuilt, and may change"
	}
	now, _ := c.content(c.ctx, n, i)
	if at, found := slices.BinarySearchFunc(now, in.Place, func(in fingerprint.Input, place string) int {
		return cmp.Compare(in.Place, place)
	}); !found || now[at] != in {
		return c.change(in)
	}
	return ""
}
