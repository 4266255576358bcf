package history

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/junban/junban"
)

func TestEachBatchOfABacklogHasCountsThatAgreeWithTheRows(t *testing.T) {
	m := newModel(&durations{}, nil)
	rows, groups := map[int]junban.State{}, map[string]Group{}
	write := func() {
		for _, task := range m.takeTasks() {
			rows[task.Index] = task.State
		}
		var ofRows, ofGroups tally
		for _, state := range rows {
			ofRows[state]++
		}
		for _, g := range m.takeGroups() {
			groups[g.Type] = g
		}
		for _, g := range groups {
			for state, n := range g.Counts {
				ofGroups[state] += n
			}
		}
		require.Equal(t, []tally{ofRows, ofRows}, []tally{m.tally, ofGroups})
	}
	var events []junban.Event
	const size = 3 * MaxGraphTasks
	_, err := junban.Workflow{Observer: junban.ObserverFunc(func(e junban.Event) { events = append(events, e) })}.Run(t.Context(), branch{Size: size})
	require.NoError(t, err)
	for i := range events {
		if m.apply(&events[i]); i%size == size-1 {
			write()
		}
	}
	for m.hasUntaken() {
		write()
	}
	require.Equal(t, size, m.tally[junban.Succeeded])
}
