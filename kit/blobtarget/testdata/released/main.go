// This program wrote the directory "written" beside it: a bucket with finished and failed outputs, and their
// Fingerprints. To write it again, copy this directory into a checkout of f36ed4c, and in kit/blobtarget there:
//
//	go run ./testdata/released EMPTY-DIRECTORY
package main

import (
	"context"
	"errors"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/blobtarget"
	"github.com/junban/junban/kit/blobtarget/testdata/released/project"
	"gocloud.dev/blob"
	"gocloud.dev/blob/memblob"
)

func main() {
	ctx, store, errFailed := context.Background(), memblob.OpenBucket(nil), errors.New("it fails")
	check(os.Chdir(os.Args[1]))
	check(os.WriteFile("source", []byte("old"), 0o666))
	tasks := project.Tasks(blobtarget.New(store, "azblob://lake"), func(name string) error { // as Open named that container
		if strings.HasPrefix(name, "failed") {
			return errFailed
		}
		return nil
	})
	if _, err := (junban.Workflow{Fingerprints: "fingerprints"}).Run(ctx, slices.Collect(maps.Values(tasks))...); !errors.Is(err, errFailed) {
		log.Fatal(err)
	}
	objects, _, err := store.ListPage(ctx, blob.FirstPageToken, 100, nil)
	check(err)
	for _, object := range objects {
		content, err := store.ReadAll(ctx, object.Key)
		path := filepath.Join("bucket", object.Key)
		check(errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, content, 0o666)))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
