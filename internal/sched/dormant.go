package sched

// MakeDormant lets the dependents of a node that was asked go ahead without it. It runs
// after all if another node wants it, and is otherwise skipped at the end.
func (s *Scheduler) MakeDormant(i int32) {
	if s.nodes[i].flags&wanted != 0 { // since it was asked
		s.enqueue(i, true)
		return
	}
	s.move(i, dormant)
	s.tellDependents(i)
	s.nodes[i].flags |= released
	s.cascade()
}

func (s *Scheduler) want(nodes []int32) {
	for _, i := range nodes {
		if s.nodes[i].flags |= wanted; s.nodes[i].phase == dormant {
			s.nodes[i].mode = Ask
			s.enqueue(i, true)
		}
	}
}

// Await has a node that was asked wait for others, and then be asked again. With
// wake, those that are dormant run first. It reports false, and does nothing,
// if waiting would close a cycle.
func (s *Scheduler) Await(i int32, nodes []int32, wake bool) bool {
	n := &s.nodes[i]
	if wake {
		n.mode = Ask
		s.want(nodes)
	}
	for _, other := range nodes {
		n.cause = worse(n.cause, s.nodes[other].cause)
	}
	if n.cause == 0 {
		if wait, cycle := s.park(i, nodes); wait != nil || cycle != nil {
			return cycle == nil
		}
	}
	s.release(i)
	s.cascade()
	return true
}

// SkipDormant settles the dormant nodes. Call it when nothing else can move.
func (s *Scheduler) SkipDormant() {
	for i := 0; s.dormant > 0; i++ {
		if s.nodes[i].phase == dormant {
			s.settle(int32(i), Skipped)
		}
	}
	s.cascade()
}
