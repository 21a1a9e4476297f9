package actions

import (
	"fmt"
	"slices"
)

// maxCause bounds the error that is quoted when a failed row voids a plan.
const maxCause = 500

// A Follower matches the calls that a script really makes to an action's rows.
// The plan was only a forecast, made by untrusted code, so this is the one thing
// that connects a script's call to an approval.
type Follower struct {
	Action  *Action
	Results Results
	// MaxFill is the most bytes that references may add to a row.
	MaxFill int64

	passed int    // rows before this index are behind the script
	void   string // why no further row may run
}

// Match finds the plan's next batch among calls, and returns the row for each call, or 0. It returns nil unless
// every approved row of that batch is there: a script cannot leave a row out, and cannot merge two steps to get
// past a failure. Only a batch with no approved row may be passed over, as it would do nothing.
func (f *Follower) Match(calls []Call) []int {
	if f.void != "" {
		return nil
	}
	m := matcher{Follower: f, calls: calls, fingerprints: make([]string, len(calls))}
	var resembling []int // the first match that has only skipped rows which resemble their calls
	for start := f.passed; start < len(f.Action.Rows); {
		end := f.batchEnd(start)
		states := f.Action.States[start:end]
		if slices.ContainsFunc(states, isUnmatchable) {
			break
		}
		matched, anyEqual := m.matchBatch(start, end)
		if anyEqual {
			return matched
		}
		if resembling == nil {
			resembling = matched
		}
		if slices.ContainsFunc(states, isApproved) {
			break
		}
		start = end
	}
	return resembling
}

// batchEnd returns the index just after the batch that has the row at index start.
func (f *Follower) batchEnd(start int) int {
	rows := f.Action.Rows
	end := start + 1
	for end < len(rows) && rows[end].Batch == rows[start].Batch {
		end++
	}
	return end
}

// isUnmatchable reports whether a row has no decision that a script's call could be answered with.
func isUnmatchable(s State) bool {
	return s.Status != Approved && s.Status != Rejected && s.Status != Skipped
}

func isApproved(s State) bool { return s.Status == Approved }

// A matcher holds one batch of a script's calls, while it is tried against the batches of a plan.
type matcher struct {
	*Follower
	calls        []Call
	fingerprints []string // of those calls, worked out as they are needed
}

// matchBatch matches the rows from index start to end. A skipped row need not be there, and if its references have no
// values, it takes a call that only resembles it. anyEqual says that some call is equal to its row.
func (m *matcher) matchBatch(start, end int) (matched []int, anyEqual bool) {
	candidates := m.candidates(m.Action.Rows[start:end])
	if len(candidates) == 0 {
		return nil, false
	}
	matched = make([]int, len(m.calls))
	var unfilled []int
	for i := start; i < end; i++ {
		expected, err := m.Action.Rows[i].asked().Fill(m.Results, m.MaxFill)
		key := expected.Fingerprint()
		switch {
		case err == nil && len(candidates[key]) > 0:
			matched[candidates[key][0]] = i + 1
			candidates[key] = candidates[key][1:]
			anyEqual = true
		case m.Action.States[i].Status != Skipped:
			return nil, false
		case err != nil:
			unfilled = append(unfilled, i)
		}
	}
	anyResembles := m.matchUnfilled(unfilled, matched)
	if !anyEqual && !anyResembles {
		return nil, false
	}
	return matched, anyEqual
}

// candidates returns the indexes of the calls to the rows' tools, by fingerprint.
func (m *matcher) candidates(rows []Row) map[string][]int {
	tools := map[string]bool{}
	for _, row := range rows {
		tools[row.Tool] = true
	}
	candidates := map[string][]int{}
	for i, call := range m.calls {
		if !tools[call.Tool] {
			continue
		}
		if m.fingerprints[i] == "" && CheckArguments(call.Arguments) == nil {
			m.fingerprints[i] = call.Fingerprint()
		}
		if key := m.fingerprints[i]; key != "" {
			candidates[key] = append(candidates[key], i)
		}
	}
	return candidates
}

// matchUnfilled gives each of these skipped rows the next free call to its tool, if the two differ only where the
// row has references. Nothing is sent for such a match.
func (m *matcher) matchUnfilled(rows, matched []int) (found bool) {
	if rows == nil {
		return false
	}
	free := map[string][]int{}
	for i, call := range m.calls {
		if matched[i] == 0 && m.fingerprints[i] != "" {
			free[call.Tool] = append(free[call.Tool], i)
		}
	}
	for _, index := range rows {
		row := m.Action.Rows[index].asked()
		if len(free[row.Tool]) == 0 {
			continue
		}
		next := free[row.Tool][0]
		if row.filledFrom(m.calls[next]).Fingerprint() == m.fingerprints[next] {
			matched[next] = index + 1
			free[row.Tool] = free[row.Tool][1:]
			found = true
		}
	}
	return found
}

// Pass records that the script has had row n's outcome.
func (f *Follower) Pass(n int) {
	f.passed = max(f.passed, n)
	state := f.Action.States[n-1]
	failed := state.Status == Failed || state.Status == Lapsed
	if failed && !state.KeepGoing && f.void == "" {
		f.void = fmt.Sprintf("row %d did not succeed (%s)", n, Clip(state.Note, maxCause))
	}
}

// Next returns the number of the first row that the script is still expected to ask for, or 0 if the plan is used
// up or void. A row that the script asks for only if a skipped row succeeds is not expected.
func (f *Follower) Next() int {
	if f.void != "" {
		return 0
	}
	for n := f.passed + 1; n <= len(f.Action.Rows); n++ {
		isBypassed := f.isSkipped(n) && slices.ContainsFunc(f.Action.Rows[n-1].Requires, f.isSkipped)
		if !isBypassed {
			return n
		}
	}
	return 0
}

func (f *Follower) isSkipped(n int) bool { return f.Action.States[n-1].Status == Skipped }

// VoidReason returns why no further row may run, or "".
func (f *Follower) VoidReason() string { return f.void }
