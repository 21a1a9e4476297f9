package run

// An Event is something that changes a run's state.
type Event string

// Take gives a host the run's lease.
const Take Event = "take"

// These are the ways in which a host gives up its lease.
const (
	// Release leaves the run for any host to take, unless it has been cancelled meanwhile.
	Release Event = "release"
	// PauseForApproval is for a run whose latest action has a pending row.
	PauseForApproval Event = "pause for approval"
	// PauseForResolution is for a run whose latest action has a row with an unknown outcome.
	PauseForResolution Event = "pause for resolution"
	Complete           Event = "complete"
	Fail               Event = "fail"
)

// These events need no lease. A person, the passing of time or another host causes them.
const (
	// LoseHost ends the lease of a host that has died or stopped renewing it.
	LoseHost Event = "lose host"
	// RequireApproval makes a run that no host has leased wait for approval. That is either a run of rows with no
	// script, or a run whose approval has been withdrawn.
	RequireApproval Event = "require approval"
	// Decide is for a run in which no row waits for a person any longer.
	Decide Event = "decide"
	// Expire is for a run whose latest action is past its time. A host that has the run notices that by itself.
	Expire Event = "expire"
	Cancel Event = "cancel"
	// Restore is for a run that was open in a copy of the state, and may have gone on since in the original.
	Restore Event = "restore"
)

// After returns the state that an event leads to. If the event cannot happen in s, it returns s and false.
func (s State) After(event Event) (State, bool) {
	isLeased := s.Phase() == Leased
	next, allowed := s, false
	switch event {
	case Take:
		allowed = s.AwaitsHost()
		next.HasHost = true
	case Release:
		allowed = s.HasHost
		next = State{Status: s.Status}
	case PauseForApproval:
		allowed = isLeased
		next = State{Status: AwaitingApproval}
	case PauseForResolution:
		allowed = isLeased
		next = State{Status: AwaitingResolution}
	case Complete:
		allowed = isLeased
		next = State{Status: Completed}
	case Fail:
		allowed = isLeased
		next = State{Status: Failed}
	case LoseHost:
		allowed = s.HasHost
		next.HasHost = false
		next.Deaths++
	case RequireApproval:
		allowed = s.AwaitsHost()
		next.Status = AwaitingApproval
	case Decide:
		allowed = s.Status.Waiting()
		next.Status = Running
	case Expire:
		allowed = s.Status == AwaitingApproval || s.AwaitsHost()
		next.Status = Failed
	case Cancel:
		allowed = !s.Status.Ended()
		next.Status = Cancelled
	case Restore:
		allowed = !s.Status.Ended() || s.HasHost
		next = State{Status: Cancelled}
	}
	if !allowed {
		return s, false
	}
	return next, true
}

// Allows reports whether an event can happen in s.
func (s State) Allows(event Event) bool {
	_, allowed := s.After(event)
	return allowed
}
