// Package flow runs workflows that are written as data: a YAML or JSON document of jobs, and the edges between them.
//
// [Parse] reads a document and [Flow.Marshal] writes it back. A [Loader] also follows included flows and builds Go
// tasks, which gives a [Graph]. [Graph.Open] starts or resumes a [Run], in which each job is an ordinary task.
package flow

// A job takes five forms on its way from text to a task:
//
//	Job       as it is written                      flow.go parse.go decode.go check.go; marshal.go, import.go
//	Node      in a Graph, with the included flows   graph.go load.go expand.go
//	Resolved  with one run's variables put in       resolve.go variables.go environment.go paths.go items.go
//	step      with its state in one start of a run  run.go prepare.go choice.go resume.go
//	job       the task that the engine is given     job.go recipe.go command.go gotask.go
//
// The engine decides what runs. A step only tells it what the job is made from (recipe.go) and what is forced
// (prepare.go), and words the answer (cause.go). Each of capture, if and wait has its file, and hooks have
// events.go, hooks.go and alert.go. limits.go turns concurrency into resources, and other_runs.go waits for runs
// that make the same files. inputs.go and patterns.go have a job wait for those that make its inputs.
//
// A job with for_each is a parent, and its copies are items. A parent is late if its items depend on a capture, so
// that they are made only as it runs (parent.go). Until then a preview, an item whose variables have no values, stands
// for them in checks.
