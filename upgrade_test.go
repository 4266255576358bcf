package junban_test

import (
	"archive/zip"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
	"github.com/junban/junban/internal/testkit"
	"github.com/junban/junban/testdata/released/project"
)

// An upgrade is this version at work in a directory that the first release has left.
type upgrade struct {
	*testing.T
	*project.Project
	workflow junban.Workflow
}

func upgradeFrom(t *testing.T, fixture string) *upgrade {
	archive, err := zip.OpenReader(filepath.Join("testdata", "released", fixture+".zip"))
	require.NoError(t, err)
	defer archive.Close()
	t.Chdir(t.TempDir())
	require.NoError(t, os.CopyFS(".", archive))
	u := &upgrade{t, project.New(), junban.Workflow{NoSync: true}}
	if _, err := os.Stat("fingerprints"); err == nil {
		u.workflow.Fingerprints = "fingerprints"
	}
	return u
}

// runs checks that a run does just these tasks, after a plan that wrote nothing and foresaw them.
func (u *upgrade) runs(tasks string) {
	u.Helper()
	before := testkit.Everything(u, ".")
	plan, err := u.workflow.Plan(u.Context(), u.Roots()...)
	require.NoError(u, err)
	require.Equal(u, before, testkit.Everything(u, "."), "the plan wrote something")
	for result := range plan.All() {
		if task, ok := result.Task.(project.Task); ok && len(u.Tasks[task.Name].Outputs) > 0 {
			due := slices.Contains(strings.Fields(tasks), task.Name)
			assert.False(u, due && result.State != junban.Pending || tasks == "" && result.State != junban.Skipped, "the plan for %s: %s", task.Name, result.Reason)
		}
	}
	var reasons strings.Builder
	for result := range mustRun(u.T, u.workflow, u.Roots()...).All() {
		if result.State == junban.Succeeded && result.Cause.Kind != junban.NoOutputs {
			reasons.WriteString(result.ID + ": " + result.Reason + "\n")
		}
	}
	require.ElementsMatch(u, strings.Fields(tasks), u.Ran(), reasons.String())
}

// isSettled checks that another run does nothing, and that the outputs are those of a clean build.
func (u *upgrade) isSettled() {
	u.Helper()
	u.runs("")
	outputs := func() map[string]string {
		texts := map[string]string{}
		for _, spec := range u.Tasks {
			for _, name := range spec.Outputs {
				texts[name], _, _ = strings.Cut(testkit.Read(u, project.Path(name)), "\n") // a test may have appended
			}
		}
		return texts
	}
	upgraded := outputs()
	for name := range upgraded {
		require.NoError(u, os.Remove(project.Path(name)))
	}
	require.NoError(u, os.RemoveAll("out"))
	mustRun(u.T, junban.Workflow{NoSync: true}, u.Roots()...)
	require.Equal(u, outputs(), upgraded)
}

// hidden returns Junban's files among the outputs, other than ledgers.
func (u *upgrade) hidden() map[string]string {
	files := testkit.Tree(u, "out")
	maps.DeleteFunc(files, func(name, _ string) bool { return !strings.Contains(name, ".junban") || strings.HasSuffix(name, "/") })
	return files
}

// An upgradeChange is something that a user does, and the tasks that must run because of it.
type upgradeChange struct {
	name   string
	make   func(*upgrade)
	reruns string
}

func byEditing(name, reruns string) upgradeChange {
	return upgradeChange{"edit " + name, func(u *upgrade) { require.NoError(u, project.Write(name, "edited\n")) }, reruns}
}

// byAppending changes an input, but not what is made from it.
func byAppending(name, reruns string) upgradeChange {
	return upgradeChange{"append to " + name, func(u *upgrade) {
		require.NoError(u, project.Write(name, testkit.Read(u, project.Path(name))+"more\n"))
	}, reruns}
}

func byDeleting(path, reruns string) upgradeChange {
	return upgradeChange{"delete " + path, func(u *upgrade) { require.NoError(u, os.RemoveAll(path)) }, reruns}
}

func byRaising(task, reruns string) upgradeChange {
	return upgradeChange{"raise the Version of " + task, func(u *upgrade) { u.Tasks[task].Version = "2" }, reruns}
}

func byRequiring(task, requirements, reruns string) upgradeChange {
	return upgradeChange{task + " requires " + requirements, func(u *upgrade) { u.Tasks[task].Requires = strings.Fields(requirements) }, reruns}
}

var (
	localChanges = []upgradeChange{
		{"nothing", func(*upgrade) {}, ""},
		byEditing("src/dir/", "tree listing"),
		byAppending("src/dir/", "tree"),
		{"add to a directory", func(u *upgrade) { testkit.Write(u, "src/dir/new", "") }, "tree"},
		byEditing("src/pair", "pair joined"),
		byAppending("src/file", "copy"),
		byAppending("out/tree/", "listing"),
		byAppending("out/more/pair", "joined"),
		byEditing("src/inner", "grouped"),
		byEditing("src/member", "member grouped"),
		byAppending("src/member", "member"),
		byEditing("src/asked", "asked passed"),
		byEditing("src/wide/7", "widely"),
		byEditing("summed:given", "imported"),
		byEditing("flag:given", ""),
		byDeleting("out/copy", "copy"),
		byDeleting("out/tree", "tree"),
		byDeleting("out/more/pair", "pair"),
		byDeleting("out/member", "member"),
		byRaising("pair", "pair joined"),
		byRaising("after", "after"),
		byRequiring("after", "copy src/pair", "after"),
		byRequiring("after", "", "after"),
		byRequiring("inner", "src/inner member src/file", "grouped"),
		byRequiring("outer", "", "grouped"),
	}
	// Only a record that was made by running a task says what it needed.
	neededChanges = []upgradeChange{
		byEditing("src/file", "copy after borrower"),
		byEditing("src/bottom", "bottom middle top"),
		byEditing("src/deep/", "bottom middle top"),
		byEditing("src/aside", "middle top"),
		byAppending("src/bottom", "bottom middle top"),
		byAppending("out/more/middle", "top"),
		byDeleting("out/bottom", "bottom middle top"),
		byRaising("top", "top"),
	}
	remoteChanges = []upgradeChange{
		byEditing("src/summed", "summed of-summed"),
		byAppending("src/summed", "summed"),
		byEditing("src/bytes", "bytes of-bytes"),
		byAppending("src/bytes", "bytes"),
		byAppending("src/flag", "flag of-flag"),
		byAppending("summed:made", "of-summed"),
		byAppending("bytes:made", "of-bytes"),
		byEditing("bytes:given", "imported"),
		byDeleting("remote/summed/made", "summed"),
		byDeleting("remote/flag/too", "flag of-flag"),
		byRaising("flag", "flag of-flag"),
	}
)

// eachChange makes each change in a fresh copy of a fixture, after prepare.
func eachChange(t *testing.T, fixture string, prepare func(*upgrade), changes ...[]upgradeChange) {
	all := slices.Concat(changes...)
	if testing.Short() { // one change, and another for each test
		all = all[len(t.Name())%len(all):][:1]
	}
	for _, change := range all {
		t.Run(fixture+"/"+change.name, func(t *testing.T) {
			u := upgradeFrom(t, fixture)
			prepare(u)
			change.make(u)
			if u.runs(change.reruns); change.name == "edit flag:given" { // no engine can see it
				u.runs("")
			} else {
				u.isSettled()
			}
		})
	}
}

func TestUpgradingRebuildsNothingThatWasCurrent(t *testing.T) {
	for _, fixture := range []string{"plain", "fingerprints", "adopted"} {
		t.Run(fixture, func(t *testing.T) {
			u := upgradeFrom(t, fixture)
			before := testkit.Tree(t, ".")
			u.runs("")
			assert.Equal(t, before, testkit.Tree(t, "."), "only ledgers are new")
			u.isSettled()
		})
	}
}

func TestOutputsOfTheReleaseFollowTheirInputsAfterOneRun(t *testing.T) {
	eachChange(t, "plain", func(u *upgrade) { u.runs("") }, localChanges)
}

func TestOutputsWithNoRecordAreTakenAsTheyAre(t *testing.T) {
	u := upgradeFrom(t, "plain")
	require.NoError(t, project.Write("src/pair", "edited\n"))
	require.NoError(t, os.Remove("out/copy"))
	u.Tasks["tree"].Version = "2"
	mustRun(t, u.workflow, u.Roots()...)
	assert.Equal(t, []string{"copy"}, u.Ran())
}

func TestFingerprintsShowChangesFromBeforeTheUpgrade(t *testing.T) {
	eachChange(t, "fingerprints", func(*upgrade) {}, localChanges, neededChanges, remoteChanges)
	eachChange(t, "adopted", func(*upgrade) {}, localChanges, remoteChanges)
}

func TestFingerprintsStillCountAfterTheUpgrade(t *testing.T) {
	eachChange(t, "fingerprints", func(u *upgrade) { u.runs("") }, localChanges, neededChanges, remoteChanges)
	eachChange(t, "adopted", func(u *upgrade) { u.runs("") }, remoteChanges)
}

func TestLocalOutputsNeedNoFingerprintsAfterOneRun(t *testing.T) {
	eachChange(t, "fingerprints", func(u *upgrade) {
		u.runs("")
		u.workflow.Fingerprints = ""
		require.NoError(u, os.RemoveAll("fingerprints"))
	}, localChanges, neededChanges)
}

// The release ignored these.
func TestTheVersionsOfGroupsCountFromTheUpgradeOn(t *testing.T) {
	u := upgradeFrom(t, "fingerprints")
	u.Tasks["inner"].Version, u.Tasks["aside"].Version, u.Tasks["top"].Version = "2", "2", "2"
	u.runs("top")
	u.Tasks["inner"].Version, u.Tasks["aside"].Version, u.Tasks["top"].Version = "3", "3", "3"
	u.runs("grouped middle top")
}

func TestANeededTaskKeepsItsVersionThroughTheUpgrade(t *testing.T) {
	u := upgradeFrom(t, "fingerprints")
	u.runs("")
	u.workflow.Fingerprints = ""
	u.Tasks["top"].Version = "2"
	u.runs("top")
	u.Tasks["top"].Version, u.Tasks["middle"].Version, u.Tasks["bottom"].Version = "3", "2", "2"
	u.runs("top middle bottom")
	u.isSettled()
}

func TestWhatTheReleaseLeftOutOfDateIsRebuilt(t *testing.T) {
	for fixture, reruns := range map[string]string{
		"behind": "after borrower listing grouped passed middle top of-summed of-bytes of-flag",
		"voided": "flag of-flag summed of-summed bottom middle top",
	} {
		t.Run(fixture, func(t *testing.T) {
			u := upgradeFrom(t, fixture)
			u.runs(reruns)
			u.isSettled()
		})
	}
}

func TestAFailedFirstRunForgetsNoFingerprint(t *testing.T) {
	u := upgradeFrom(t, "fingerprints")
	for _, name := range []string{"src/file", "src/flag", "src/bottom"} {
		require.NoError(t, project.Write(name, "edited\n"))
	}
	u.Midway = func(string) error { return errBoom }
	_, err := u.workflow.Run(t.Context(), u.Roots()...)
	require.ErrorIs(t, err, errBoom)
	u.Ran()
	u.Midway = project.New().Midway
	u.runs("copy after borrower flag of-flag top middle bottom")
	u.isSettled()
}

func TestTheReleasesClaimsAreHonoured(t *testing.T) {
	for fixture, earlier := range map[string][2]string{
		"owed": {"out/copy", "out/tree/sub/part"},
		"old":  {"out/.copy.junban-old", "out/.tree.junban-old/sub/part"},
	} {
		t.Run(fixture, func(t *testing.T) {
			u := upgradeFrom(t, fixture)
			file, part := testkit.Read(t, earlier[0]), testkit.Read(t, earlier[1])
			kept := map[string]string{
				".copy.junban-kept1": file, ".after.junban-kept1": testkit.Read(t, "out/after"),
				".tree.junban-kept1/sub/part": part, ".listing.junban-kept1": testkit.Read(t, "out/listing"),
			}
			u.Midway = func(string) error { return errBoom }
			_, err := u.workflow.Run(t.Context(), u.Roots()...)
			require.ErrorIs(t, err, errBoom)
			assert.ElementsMatch(t, []string{"copy", "tree"}, u.Ran())
			assert.Equal(t, file, testkit.Read(t, "out/copy"), "a failure brings the earlier output back")
			assert.Equal(t, part, testkit.Read(t, "out/tree/sub/part"))

			u.Midway = project.New().Midway
			u.runs("copy after tree listing")
			assert.Equal(t, kept, u.hidden(), "the debris goes, and what has no record is kept")
			u.isSettled()
		})
	}
}

func TestAFirstRunThatTheReleaseBeganIsFinished(t *testing.T) {
	u := upgradeFrom(t, "begun")
	require.Equal(t, "half", testkit.Read(t, "out/more/pair"))
	mustRun(t, u.workflow, u.Roots()...)
	assert.Contains(t, u.Ran(), "pair")
	assert.Empty(t, u.hidden())
	u.isSettled()
}
