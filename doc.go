// Package junban is a workflow engine that a Go program imports.
//
// A [Task] is a struct with three methods: Requires lists the tasks that come
// first, Output names what it makes, and Run makes it. [Run] finds all the tasks
// behind the ones that it is given, skips those whose outputs exist and are up to
// date, and runs the rest in parallel, each as soon as its requirements are done.
//
// Outputs are the only state, so running again resumes. A local output counts
// as existing only once its task has succeeded, even if the task wrote it with
// os.WriteFile and the process was killed half way. A hidden record beside it
// says what it was made from, so a changed input, field or Version rebuilds it:
// see [OnChange] and [Cause].
//
// A [Workflow] holds the settings of a run. A [Policy] gives a task retries, a
// timeout, a priority or resources. Inside Run, a task has [FileOf], [Need],
// [Exec] and [Log]. One that embeds [Returns] computes a value, for others to [Get].
package junban

// To read the source, start with the model, and then follow one run:
//
//	task.go target.go workflow.go   what a user writes
//	run.go                          one call of Run, from top to bottom
//	builder.go settings.go          ask each task for its requirements, outputs and policy
//	parallel.go                     the pool, and the only file that takes the run's lock
//
// A run's data goes one way through internal: graph, stale, sched, attempt, report. Those
// know a task by its number, and a target as an output.Output, which adapter.go makes of it.
//
// Each other file is one feature of the API. Two of them extend the pool with methods
// that are called under its lock: parallel_group.go for Group, and shared_pool.go for Pool.
