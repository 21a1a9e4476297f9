// Package run is the state machine of a run: the states that it can be in, and the events that lead between them.
//
// The store writes a run's state in one place, and only as [State.After] gives it. So a run that has ended never goes
// on, and at most one host has its lease. Everything here is a pure function of values, and may be used concurrently.
package run

// A Status is the state of a run as users see it, and as it is stored.
type Status string

// The statuses of a run. One that is Running may be waiting for a host to take it, as its [Phase] tells.
const (
	Running            Status = "running"
	AwaitingApproval   Status = "awaiting_approval"
	AwaitingResolution Status = "awaiting_resolution"
	Completed          Status = "completed"
	Failed             Status = "failed"
	Cancelled          Status = "cancelled"
)

// Statuses returns them all, those of a run that goes on first.
func Statuses() []Status {
	return []Status{Running, AwaitingApproval, AwaitingResolution, Completed, Failed, Cancelled}
}

// Ended reports whether the run is over.
func (s Status) Ended() bool { return s == Completed || s == Failed || s == Cancelled }

// Waiting reports whether the run needs a person.
func (s Status) Waiting() bool { return s == AwaitingApproval || s == AwaitingResolution }

// MaxDeaths is the number of [State.Deaths] at which a run is [Stalled].
const MaxDeaths = 3

// A State is all that decides what may happen to a run next.
type State struct {
	Status Status
	// HasHost says that a host has the run's lease. A cancelled run keeps its host until that host has recorded the outcome
	// of any row that it is sending.
	HasHost bool
	// Deaths counts the hosts that have died, one after another, while they had the lease. It goes back to zero when
	// a host adds to the run's journal or gives up the lease.
	Deaths int
}

// New is the state of a run that has just been stored.
var New = State{Status: Running}

// A Phase is a finer form of a status: it divides Running into Ready, Leased and Stalled. It is not stored.
type Phase string

// The phases of a run that is Running. Any other run's phase is its status.
const (
	// Ready waits for any host to take it.
	Ready Phase = "ready"
	// Leased is being driven by one host.
	Leased Phase = "leased"
	// Stalled may be what kills its hosts, so it is taken only when someone asks for that.
	Stalled Phase = "stalled"
)

// Phase returns the phase that the run is in.
func (s State) Phase() Phase {
	switch {
	case s.Status != Running:
		return Phase(s.Status)
	case s.HasHost:
		return Leased
	case s.Deaths >= MaxDeaths:
		return Stalled
	}
	return Ready
}

// AwaitsHost reports whether the run is [Ready] or [Stalled], and so can be taken.
func (s State) AwaitsHost() bool { return s.Status == Running && !s.HasHost }
