package localfs

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/junban/junban/internal/output"
)

// A task may remove its output's directory, and the claim with it. So while an
// attempt runs, the claim has a second name, its note, in a hidden directory
// further up. A hard link shares the claim's lock and its state.

func notePath(above, abs string) string {
	return above + notesName + "/" + hashedName(Fold(abs[len(above):]))
}

// noteDirs lists where to try to put an output's note, the highest first. They end at the first
// that holds the working directory, which no task would remove, or below a root or one such as /tmp.
func (d *directory) noteDirs() []string {
	d.findAbove.Do(func() {
		cwd := d.fs.cwd
		for at := d.abs(); at != cwd && (d.above == nil || !strings.HasPrefix(cwd, at)); d.above = append(d.above, at) {
			if at, _ = parentOf(at); at == "" || d.above != nil && (isRoot(at) || at != cwd && isSticky(at)) {
				break
			}
		}
		slices.Reverse(d.above)
	})
	return d.above
}

// likelyNotes lists where this run would have put the note of an output, which is less work than notesOf.
func (d *directory) likelyNotes(abs string) (notes []string) {
	for _, above := range d.noteDirs() {
		if notes = append(notes, notePath(above, abs)); above == d.fs.cwd {
			break
		}
	}
	return notes
}

func isRoot(dir string) bool {
	above, _ := parentOf(dir)
	return above == ""
}

func isSticky(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && info.Mode()&fs.ModeSticky != 0
}

// addNote does nothing where no directory above can be written, or linked into.
func (c *claim) addNote() {
	for _, above := range c.dir.noteDirs() {
		note := notePath(above, c.abs())
		if slices.Contains(c.notes, note) {
			return
		}
		err := os.Link(c.file.Name(), note)
		// Another run may remove the directory whenever it is empty.
		for tries := 0; errors.Is(err, fs.ErrNotExist) && tries < 100; tries++ {
			if err = os.Mkdir(above+notesName, 0o777); err == nil || errors.Is(err, fs.ErrExist) {
				c.dir.fs.usesNotesIn(above + notesName)
				err = os.Link(c.file.Name(), note)
			}
		}
		if err == nil {
			c.notes = append(c.notes, note)
			c.dir.fs.usesNotesIn(above + notesName)
			return
		}
	}
}

func (f *FS) usesNotesIn(dir string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.noteDirs == nil {
		f.noteDirs = map[string]bool{}
	}
	f.noteDirs[dir] = true
}

func (c *claim) removeNotes() (err error) {
	for _, note := range c.notes {
		err = cmp.Or(err, ignoreMissing(unlink(note)))
	}
	c.notes = nil
	return err
}

// notesOf returns the notes of an absolute path, wherever its attempts were run from.
func notesOf(abs string) (notes []string) {
	dir, _ := parentOf(abs + "/")
	for dir != "" {
		if dir, _ = parentOf(dir); dir != "" && present(dir+notesName) && present(notePath(dir, abs)) {
			notes = append(notes, notePath(dir, abs))
		}
	}
	return notes
}

// isOthersNote reports whether a note is there, and another attempt's.
func isOthersNote(note string, own *output.Holder) bool {
	m, err := lstat(note)
	return err == nil && !own.Has(m.id)
}

// isNoted is isOthersNote for any of several.
func isNoted(notes []string, own *output.Holder) bool {
	return slices.ContainsFunc(notes, func(note string) bool { return isOthersNote(note, own) })
}

// notedAsBusy is asked before a claim or its directory is made, which would get in
// the way of a task that is removing or making that directory.
func (c *claim) notedAsBusy() bool {
	return slices.ContainsFunc(c.dir.noteDirs(), func(above string) bool {
		file, err := openAbandoned(notePath(above, c.abs()))
		if err == nil {
			release(file)
		}
		return errors.Is(err, output.ErrClaimed)
	})
}

// openAbandoned locks a note whose attempt is over.
func openAbandoned(note string) (*os.File, error) {
	file, err := openToRead(note)
	if err != nil {
		return nil, err
	}
	if err = lock(file, shared); err == nil {
		_, err = readAbandoned(file)
	}
	if err != nil {
		release(file)
		return nil, err
	}
	return file, nil
}

// takeOverNotes moves what the notes of earlier attempts say into the claim, and makes them names of it.
// They never go missing meanwhile: a check that found no claim a moment ago is about to look for them.
func (c *claim) takeOverNotes() error {
	for _, note := range notesOf(c.abs()) {
		if err := c.takeOver(note); err != nil && !isGone(err) {
			return err
		}
		c.dir.fs.usesNotesIn(note[:strings.LastIndexByte(note, '/')])
	}
	return nil
}

func (c *claim) takeOver(note string) error {
	if m, err := lstat(note); err != nil {
		return err
	} else if m.id == c.id && c.hasState {
		c.notes = append(c.notes, note)
		return nil
	} else if m.id == c.id {
		return unlink(note)
	}
	file, err := openAbandoned(note)
	if err != nil {
		return err
	}
	if release(file); !present(note) { // its attempt has just succeeded
		return nil
	}
	// Not begun: someone may have put the directory back since, with files of their own.
	if c.unfinished, c.debris = true, true; !c.hasState {
		if err := c.setState(stateInvalidated); err != nil {
			return err
		}
	}
	link, err := scratch(c.entry(), func(path string) (string, error) { return path, os.Link(c.file.Name(), path) })
	if err != nil || rename(link, note) != nil { // the link is swept as debris
		return unlink(note)
	}
	c.notes = append(c.notes, note)
	return nil
}
