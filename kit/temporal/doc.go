// Package temporal runs tasks on other machines, through a Temporal server.
//
// The program that calls Workflow.Run, the coordinator, sets an [Executor].
// Each other machine runs a [Worker]. Both are given a registry of the task
// types. The coordinator still decides what runs, when and how often; Temporal
// carries each attempt to a worker as a standalone activity, and never retries.
//
// Fields tagged `junban:"-"` do not travel. A worker fills them from the tasks
// it registered, which is how it is given its buckets and databases.
package temporal
