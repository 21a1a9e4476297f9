package actions

import "slices"

// A RowStatus is a state of one row.
type RowStatus string

// The states of a row.
const (
	Pending   RowStatus = "pending"
	Approved  RowStatus = "approved"
	Rejected  RowStatus = "rejected"
	Skipped   RowStatus = "skipped" // left out by a reviewer; the script goes on without it
	Expired   RowStatus = "expired"
	Cancelled RowStatus = "cancelled"
	Lapsed    RowStatus = "lapsed" // approved, but never reached or refused at its claim
	Executing RowStatus = "executing"
	Succeeded RowStatus = "succeeded"
	Failed    RowStatus = "failed"
	Unknown   RowStatus = "unknown" // it may have been sent, and no answer was recorded
)

// transitions is the state machine of a row. A state that it does not list is final.
var transitions = map[RowStatus][]RowStatus{
	Pending: {Approved, Rejected, Skipped, Expired, Cancelled, Lapsed},
	// An approved row becomes pending again if it loses its approval.
	Approved: {Executing, Pending, Skipped, Expired, Cancelled, Lapsed},
	// A claimed row becomes approved or cancelled only if its call reached no tool.
	Executing: {Succeeded, Failed, Unknown, Approved, Cancelled},
	// An unknown row is sent again only if its tool is declared idempotent.
	Unknown: {Succeeded, Failed, Executing},
}

// MayBecome reports whether a row can go from s to next.
func (s RowStatus) MayBecome(next RowStatus) bool { return slices.Contains(transitions[s], next) }

// A Status is the state of a whole action.
type Status string

// The states of an action.
const (
	StatusPending   Status = "pending"
	StatusDecided   Status = "decided"
	StatusDone      Status = "done"
	StatusExpired   Status = "expired"
	StatusCancelled Status = "cancelled"
)

// StatusOf returns the status of an action that has so many rows in each state.
func StatusOf(rows map[RowStatus]int) Status {
	switch {
	case rows[Pending] > 0:
		return StatusPending
	case rows[Approved]+rows[Executing]+rows[Unknown] > 0:
		return StatusDecided
	case rows[Expired] > 0:
		return StatusExpired
	case rows[Cancelled] > 0:
		return StatusCancelled
	}
	return StatusDone
}
