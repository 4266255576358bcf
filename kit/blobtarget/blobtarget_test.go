package blobtarget_test

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/blobtarget"
	"github.com/junban/junban/kit/targettest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
	"gocloud.dev/blob/memblob"
)

var errTest = errors.New("the task went wrong")

// A fixture is an empty bucket, and a way to see what is really in it.
type fixture struct {
	*testing.T
	bucket *blobtarget.Bucket
	raw    *blob.Bucket
}

func wrap(t *testing.T, raw *blob.Bucket) fixture {
	t.Cleanup(func() { raw.Close() })
	return fixture{t, blobtarget.New(raw, "test://bucket"), raw}
}

func inMemory(t *testing.T) fixture { return wrap(t, memblob.OpenBucket(nil)) }

// keys leaves out folders and states.
func (f fixture) keys() (keys []string) {
	entries := f.raw.List(nil)
	for {
		entry, err := entries.Next(f.Context())
		if errors.Is(err, io.EOF) {
			return keys
		}
		require.NoError(f, err)
		if !strings.HasSuffix(entry.Key, "/") && !strings.HasSuffix(entry.Key, ".junban-made") && !strings.HasSuffix(entry.Key, ".junban-prefix") {
			keys = append(keys, entry.Key)
		}
	}
}

func (f fixture) put(key, content string) {
	require.NoError(f, f.raw.WriteAll(f.Context(), key, []byte(content), nil))
}

func (f fixture) get(key string) string {
	content, err := f.raw.ReadAll(f.Context(), key)
	require.NoError(f, err)
	return string(content)
}

func (f fixture) exists(target junban.Target) bool {
	found, err := target.Exists(f.Context())
	require.NoError(f, err)
	return found
}

func (f fixture) run(w junban.Workflow, tasks ...junban.Task) *junban.Report {
	f.Helper()
	report, err := w.Run(f.Context(), tasks...)
	require.NoError(f, err)
	return report
}

func (f fixture) fails(w junban.Workflow, task junban.Task, want string) {
	f.Helper()
	_, err := w.Run(f.Context(), task)
	require.ErrorContains(f, err, want)
}

func write(ctx context.Context, object blobtarget.Object, content string) error {
	return object.Write(ctx, func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	})
}

func closedBucket(t *testing.T) *blobtarget.Bucket {
	bucket := blobtarget.New(memblob.OpenBucket(nil), "mem://closed")
	require.NoError(t, bucket.Close())
	return bucket
}

func TestMemory(t *testing.T) { testStore(t, inMemory, closedBucket(t)) }

func TestFileDriver(t *testing.T) {
	targettest.Run(t, func(t *testing.T) targettest.Store {
		raw, err := fileblob.OpenBucket(t.TempDir(), nil)
		require.NoError(t, err)
		bucket := wrap(t, raw).bucket
		return targettest.Store{Target: func(name string) junban.Target { return bucket.Object(name) }}
	})
}

// testStore holds one kind of store to every guarantee.
func testStore(t *testing.T, open func(*testing.T) fixture, denied *blobtarget.Bucket) {
	t.Run("Object", func(t *testing.T) {
		targettest.Run(t, func(t *testing.T) targettest.Store {
			bucket := open(t).bucket
			return targettest.Store{Target: func(name string) junban.Target { return bucket.Object(name) }, Unreachable: denied.Object("a")}
		})
	})
	t.Run("Prefix", func(t *testing.T) {
		targettest.Run(t, func(t *testing.T) targettest.Store {
			bucket := open(t).bucket
			return targettest.Store{
				Target: func(name string) junban.Target { return bucket.Prefix(name) },
				Make: func(ctx context.Context, target junban.Target, content string, midway func() error) error {
					return target.(blobtarget.Prefix).Stage(ctx, func(scratch blobtarget.Prefix) error {
						return cmp.Or(write(ctx, scratch.Part("part"), content), midway())
					})
				},
				Unreachable: denied.Prefix("a"),
			}
		})
	})
	for name, test := range map[string]func(fixture){
		"WriteThenFailIsUnfinished":             writeThenFailIsUnfinished,
		"OutsideToolMayWriteTheObject":          outsideToolMayWriteTheObject,
		"SameBytesKeepTheirFingerprint":         sameBytesKeepTheirFingerprint,
		"StageReplacesAllParts":                 stageReplacesAllParts,
		"FailedStageKeepsOldParts":              failedStageKeepsOldParts,
		"OvertakenStageDoesNotPublish":          overtakenStageDoesNotPublish,
		"PrefixIsFinishedOnlyByMarker":          prefixIsFinishedOnlyByMarker,
		"PrefixThatLostAPartIsNotDone":          prefixThatLostAPartIsNotDone,
		"OverwrittenPartVoidsTheMarker":         overwrittenPartVoidsTheMarker,
		"RivalStagesNeverMix":                   rivalStagesNeverMix,
		"StageAfterAKilledPublisher":            stageAfterAKilledPublisher,
		"LateWriterKeepsOffFinishedWork":        lateWriterKeepsOffFinishedWork,
		"OlderAttemptCannotFinishWhatWasForced": olderAttemptCannotFinishWhatWasForced,
		"EditUndoneWithinAnAttemptIsSeen":       editUndoneWithinAnAttemptIsSeen,
		"PartThatCameAndWentIsSeen":             partThatCameAndWentIsSeen,
		"RewritingAnInputIsNoChangeForEver":     rewritingAnInputIsNoChangeForEver,
		"ListingAgreesOnAwkwardKeys":            listingAgreesOnAwkwardKeys,
		"ObjectsOfOthersAreKept":                objectsOfOthersAreKept,
		"ObjectThatComesDuringTheAttemptIsKept": objectThatComesDuringTheAttemptIsKept,
		"AcceptedObjectIsKept":                  acceptedObjectIsKept,
		"WhatATasksToolWroteIsItsOwn":           whatATasksToolWroteIsItsOwn,
		"PrefixWithPartsOfOthersIsRefused":      prefixWithPartsOfOthersIsRefused,
		"PartsForOtherFieldsAreKept":            partsForOtherFieldsAreKept,
		"ObjectsFollowTheContentOfObjects":      objectsFollowTheContentOfObjects,
		"UpgradeRedoesOnlyWhatWasUnfinished":    upgradeRedoesOnlyWhatWasUnfinished,
		"LargeLateWriterKeepsOff":               largeLateWriterKeepsOff,
		"ReplacedWriterCannotFinish":            replacedWriterCannotFinish,
		"LateToolLeavesItUnfinished":            lateToolLeavesItUnfinished,
		"RacingWritersAgree":                    racingWritersAgree,
		"TaskMayWriteTwiceAndEmptyItsDirectory": taskMayWriteTwiceAndEmptyItsDirectory,
	} {
		t.Run(name, func(t *testing.T) { test(open(t)) })
	}
}

func writeThenFailIsUnfinished(f fixture) {
	object, failure := f.bucket.Object("out"), errTest
	task := &junban.Func{Name: "task", Target: object, Do: func(ctx context.Context) error {
		return cmp.Or(write(ctx, object, "content"), failure)
	}}
	_, err := junban.Run(f.Context(), task)
	require.ErrorIs(f, err, errTest)
	assert.False(f, f.exists(object))
	_, err = object.Open(f.Context())
	assert.ErrorIs(f, err, fs.ErrNotExist)

	failure = nil
	report, err := junban.Run(f.Context(), task)
	require.NoError(f, err)
	assert.Equal(f, 1, report.Count(junban.Succeeded))
	assert.Equal(f, []string{"out"}, f.keys())
}

func outsideToolMayWriteTheObject(f fixture) {
	object := f.bucket.Object("out")
	f.put("out", "old")
	task := &junban.Func{Name: "task", Target: object, Do: func(ctx context.Context) error {
		return f.raw.WriteAll(ctx, object.Key(), []byte("new"), nil)
	}}
	_, err := junban.Workflow{Force: func(junban.Task) bool { return true }}.Run(f.Context(), task)
	require.NoError(f, err)
	assert.True(f, f.exists(object))
}

func sameBytesKeepTheirFingerprint(f fixture) {
	f.put("a", "content")
	fingerprint, err := f.bucket.Object("a").Fingerprint(f.Context())
	require.NoError(f, err)
	assert.Equal(f, "md5:9a0364b9e99bb480dd25e1f0284c8555", fingerprint)
}

func TestOpenNamesTargetsWithoutSettings(t *testing.T) {
	dir := filepath.ToSlash(t.TempDir())
	url := "file:///" + strings.TrimPrefix(dir, "/")
	bucket, err := blobtarget.Open(t.Context(), url+"?prefix=team/&no_tmp_dir=true")
	require.NoError(t, err)
	defer bucket.Close()
	assert.Equal(t, url+"/team/a/c", bucket.Object("/a", "./b", "../c").String())
	assert.Equal(t, url+"/team/a/", bucket.Prefix("a/").String())
}

func TestOpenExplainsBadURLs(t *testing.T) {
	for url, want := range map[string]string{
		"my-bucket":                              "import its driver",
		"mem://bucket/team/data":                 "mem://bucket?prefix=team/data/",
		"mem://%zz?key=secret":                   "not valid",
		"mem://bucket?conditional_writes=secret": "true or false",
	} {
		_, err := blobtarget.Open(t.Context(), url)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestBadKeysAreRefused(t *testing.T) {
	f := inMemory(t)
	for key, want := range map[string]string{
		"": "empty", "/": "empty", "a/..": "empty", "a/../../b": "out of the bucket", "\xff": "UTF-8",
		strings.Repeat("a", 1001): "longer than", "a.junban-owed": "reserved", "a/.b.junban-made": "reserved",
	} {
		_, err := f.bucket.Object(key).Exists(t.Context())
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, write(t.Context(), f.bucket.Object(key), "content"), want)
		assert.ErrorContains(t, f.bucket.Prefix(key).Stage(t.Context(), nil), want)
	}
	assert.Empty(t, f.keys())

	_, err := junban.Run(t.Context(), junban.External((*blobtarget.Bucket)(nil).Object("a")))
	assert.ErrorContains(t, err, "Bucket is nil")
}
