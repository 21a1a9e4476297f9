package actions

import "fmt"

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

// Match finds the plan's next batch among calls, and returns the row for each
// call, or 0. It returns nil unless every row of that batch is there: a script
// cannot skip a row, and cannot merge two steps to get past a failure. Only a
// batch that was wholly rejected may be passed over, as it would do nothing.
func (f *Follower) Match(calls []Call) []int {
	rows, states := f.Action.Rows, f.Action.States
	fingerprints := make([]string, len(calls))
	for start := f.passed; f.void == "" && start < len(rows); {
		end, rejected := start, true
		for ; end < len(rows) && rows[end].Batch == rows[start].Batch; end++ {
			if states[end].Status != Approved && states[end].Status != Rejected {
				return nil
			}
			rejected = rejected && states[end].Status == Rejected
		}
		if matched := f.matchBatch(calls, fingerprints, start, end); matched != nil || !rejected {
			return matched
		}
		start = end
	}
	return nil
}

func (f *Follower) matchBatch(calls []Call, fingerprints []string, start, end int) []int {
	tools := map[string]bool{}
	for _, row := range f.Action.Rows[start:end] {
		tools[row.Tool] = true
	}
	candidates := map[string][]int{}
	for i, call := range calls {
		if tools[call.Tool] && CheckArguments(call.Arguments) == nil {
			if fingerprints[i] == "" {
				fingerprints[i] = call.Fingerprint()
			}
			candidates[fingerprints[i]] = append(candidates[fingerprints[i]], i)
		}
	}
	if len(candidates) == 0 {
		return nil
	}
	matched := make([]int, len(calls))
	for i := start; i < end; i++ {
		expected, err := f.Action.Rows[i].asked().Fill(f.Results, f.MaxFill)
		key := expected.Fingerprint()
		if err != nil || len(candidates[key]) == 0 {
			return nil
		}
		matched[candidates[key][0]], candidates[key] = i+1, candidates[key][1:]
	}
	return matched
}

// Pass records that the script has had row n's outcome.
func (f *Follower) Pass(n int) {
	f.passed = max(f.passed, n)
	state := f.Action.States[n-1]
	if (state.Status == Failed || state.Status == Lapsed) && !state.KeepGoing && f.void == "" {
		f.void = fmt.Sprintf("row %d did not succeed", n)
	}
}

// Next returns the number of the first row that the script has not reached, or
// 0 if the plan is used up or void.
func (f *Follower) Next() int {
	if f.void != "" || f.passed == len(f.Action.Rows) {
		return 0
	}
	return f.passed + 1
}

// Void returns why no further row may run, or "".
func (f *Follower) Void() string { return f.void }
