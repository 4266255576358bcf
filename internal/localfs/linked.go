package localfs

import (
	"context"
	"errors"
	"os"
)

// A linkedClaim rebuilds the directory that a link leads to. It claims the link
// too, in case the task puts a directory in its place.
type linkedClaim struct {
	*claim
	link *claim
	to   string // the link's text
}

func (c *linkedClaim) Unfinished() bool { return c.unfinished || c.link.unfinished }

// Begin leaves an empty directory, since none can be made through a link that leads nowhere.
func (c *linkedClaim) Begin(ctx context.Context) (note string, err error) {
	if c.to, err = os.Readlink(c.link.path()); err != nil {
		return "", err
	} else if err := c.link.Owe(ctx); err != nil {
		return "", err
	} else if _, err := c.claim.Begin(ctx); err != nil {
		return "", err
	}
	return "", os.Mkdir(c.path(), 0o777)
}

func (c *linkedClaim) Abort(ctx context.Context) (note string, err error) {
	if c.to != "" && !isLink(c.link.path()) {
		if _, err = c.link.setAside(c.link.path()); err == nil {
			err = os.Symlink(c.to, c.link.path())
		}
	}
	note, targetErr := c.claim.Abort(ctx)
	return note, errors.Join(err, targetErr)
}

func (c *linkedClaim) Commit(ctx context.Context) error {
	if err := c.claim.Commit(ctx); err != nil {
		return err
	}
	return c.link.Commit(ctx)
}

func (c *linkedClaim) Release() {
	c.claim.Release()
	c.link.Release()
}
