package attempt

import "github.com/junban/junban/internal/graph"

// effects are the steps of a job that do something. A plan takes the same decisions, with a dryRun for these.
type effects interface {
	askSensor(*graph.Nodes) (Answer, error)
	accept(*graph.Nodes) (accepted bool, err error)
	checkExternal(*graph.Nodes) (Answer, error)
	execute(*graph.Nodes) (Answer, error)
	retries(*graph.Policy) int
}

func (a *Attempt) effects() effects {
	if a.Decider.DryRun {
		return dryRun{a}
	}
	return a
}

type dryRun struct{ *Attempt }

func (dryRun) askSensor(*graph.Nodes) (Answer, error) { return Answer{Next: Admit}, nil }

func (dryRun) retries(*graph.Policy) int { return 0 }

func (d dryRun) accept(n *graph.Nodes) (bool, error) { return d.canAccept(newHold(d.Attempt, n)) }

// checkExternal takes a missing input to be made, if a task here makes it.
func (d dryRun) checkExternal(n *graph.Nodes) (Answer, error) {
	ans, err := d.Attempt.checkExternal(n)
	if err == nil || len(n.Edges.Of(d.Node)) == 0 {
		return ans, err
	}
	d.Decider.Settled(n, d.Node, false)
	return Answer{Next: Succeed}, nil
}

func (d dryRun) execute(n *graph.Nodes) (Answer, error) {
	ans := Answer{Next: Succeed}
	if kept := d.Decider.WouldKeep(d, n, d.Node); kept != nil {
		ans.More = &More{Kept: kept}
	}
	d.Decider.Settled(n, d.Node, true)
	return ans, nil
}
