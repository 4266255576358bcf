package flow

import (
	"maps"
	"time"

	"github.com/junban/junban/kit/internal/flowstate"
	"github.com/junban/junban/kit/registry"
)

// Graph is a checked flow, with the flows that it includes expanded. Treat it as read-only.
type Graph struct {
	Flow  *Flow
	File  string   // absolute, with the links to its directory followed
	Files []string // File, and each that it includes
	Nodes []*Node  // each after those it follows; a job with for_each is one node, whose items only a run has

	Resources map[string]int // the capacities that its files give

	zone     *time.Location
	top      *include
	includes []*include // top, and each that is under it
	edges    int
	state    flowstate.Flow
	trusted  bool  // it may read the environment, as its commands could
	mendable error // for Check
}

// Node is a job in a Graph. A job that includes a flow is a node too, which follows that flow's jobs.
type Node struct {
	Path  []string // the names of the including jobs, then its own
	Name  string   // JobName(Path)
	Job   *Job
	After []*Node

	// Parent is set on an item: a job that a run has made from one with for_each, or from one whose paths name a capture.
	// The last name in its Path is such as extract[users, eu], and Item holds its for_each variables.
	Parent *Node
	Item   map[string]string

	Command   string // Job.Sh, or the on_success command of the flow that the job includes
	OnFailure string // the on_failure command of the flow that the job includes
	Shell     string // what runs them, as written; empty for the strict shell
	Dir       string // where they run
	Limit     int    // the concurrency that the included flow sets for its own jobs, or 0

	// The job's own settings, or else those of the nearest including job.
	Retries          int
	Backoff, Timeout time.Duration
	Reuse            bool
	Resources        map[string]int
	OnChange         string // rebuild, keep, refuse or empty; its own flow's comes before that of an including job

	index     int             // in Graph.Nodes, unless it is a copy
	plain     []string        // Path, with no item named
	first     bool            // it follows no job of its own file
	captures  map[string]bool // the variables that jobs before it in its file capture; shared, so never changed
	body      []*Node         // with for_each, what each item is a copy of
	isCopy    bool            // it belongs to one Resolution
	isPreview bool            // its Item holds no values yet
	resolved  *Resolved       // of a copy
	at        *keyLines
	within    *include
	own       *include // the flow that the job includes
	taskType  *registry.Type
}

// TopJob returns the name of the job in the outermost file that the node is, is an item of, or is included by.
func (n *Node) TopJob() string { return n.plain[0] }

// include is one use of a flow: the outermost, or one that a job names.
type include struct {
	doc    *document
	dir    string
	shell  string // for its hooks, and the jobs that name none
	job    *Node  // nil for the outermost
	parent *include
}

// Params returns a job's params as they are written; [Graph.Resolve] expands them. An included flow's params are defaults
// for what those who include it do not set, a job's own come over both, and overrides take the place of the outermost flow's.
func (n *Node) Params(overrides map[string]string) map[string]string {
	if n.own != nil {
		return n.own.params(overrides)
	}
	params := n.within.params(overrides)
	maps.Copy(params, n.Job.Params)
	return params
}

func (in *include) params(overrides map[string]string) map[string]string {
	params := map[string]string{}
	maps.Copy(params, in.doc.Params)
	if in.parent == nil {
		maps.Copy(params, overrides)
	} else {
		maps.Copy(params, in.parent.params(overrides))
		maps.Copy(params, in.job.Job.Params)
	}
	return params
}
