package run

import "testing"

var (
	ready      = State{Status: Running}
	leased     = State{Status: Running, HasHost: true}
	stalled    = State{Status: Running, Deaths: MaxDeaths}
	inReview   = State{Status: AwaitingApproval}
	unsettled  = State{Status: AwaitingResolution}
	completed  = State{Status: Completed}
	failed     = State{Status: Failed}
	cancelled  = State{Status: Cancelled}
	cancelling = State{Status: Cancelled, HasHost: true}
)

var events = []Event{
	Take, Release, PauseForApproval, PauseForResolution, Complete, Fail,
	LoseHost, RequireApproval, Decide, Expire, Cancel, Restore,
}

func TestEachEventInEachState(t *testing.T) {
	// An event that a state does not list must be refused.
	table := map[State]map[Event]State{
		ready: {
			Take:            leased,
			RequireApproval: inReview,
			Expire:          failed,
			Cancel:          cancelled,
			Restore:         cancelled,
		},
		leased: {
			Release:            ready,
			PauseForApproval:   inReview,
			PauseForResolution: unsettled,
			Complete:           completed,
			Fail:               failed,
			LoseHost:           {Status: Running, Deaths: 1},
			Cancel:             cancelling,
			Restore:            cancelled,
		},
		stalled: {
			Take:            {Status: Running, HasHost: true, Deaths: MaxDeaths},
			RequireApproval: {Status: AwaitingApproval, Deaths: MaxDeaths},
			Expire:          {Status: Failed, Deaths: MaxDeaths},
			Cancel:          {Status: Cancelled, Deaths: MaxDeaths},
			Restore:         cancelled,
		},
		inReview: {
			Decide:  ready,
			Expire:  failed,
			Cancel:  cancelled,
			Restore: cancelled,
		},
		unsettled: {
			Decide:  ready,
			Cancel:  cancelled,
			Restore: cancelled,
		},
		cancelling: {
			Release:  cancelled,
			LoseHost: {Status: Cancelled, Deaths: 1},
			Restore:  cancelled,
		},
		completed: {},
		failed:    {},
		cancelled: {},
	}
	for state, transitions := range table {
		for _, event := range events {
			want, wantAllowed := transitions[event]
			if !wantAllowed {
				want = state
			}
			if got, allowed := state.After(event); got != want || allowed != wantAllowed {
				t.Errorf("%+v after %q is %+v, %t; want %+v, %t", state, event, got, allowed, want, wantAllowed)
			}
		}
	}
}

func TestARunStallsWhenItsHostsKeepDying(t *testing.T) {
	state := New
	expect := func(event Event, want Phase) {
		t.Helper()
		state, _ = state.After(event)
		if state.Phase() != want {
			t.Fatalf("after %q the run is %s; want %s", event, state.Phase(), want)
		}
	}
	for range MaxDeaths - 1 {
		expect(Take, Leased)
		expect(LoseHost, Ready)
	}
	expect(Take, Leased)
	expect(LoseHost, Stalled)
	expect(Take, Leased)
	expect(Release, Ready)
}
