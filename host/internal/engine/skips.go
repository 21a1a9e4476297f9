package engine

import (
	"fmt"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/guest"
	"github.com/drawbridge/drawbridge/host/internal/journal"
)

// maxSkipRetries is how often a script may try a skipped call again before it gets an exception.
const maxSkipRetries = 10

// recentSkips are the calls that a reviewer has skipped since the last row that was sent. A script that takes one
// for a failure may try it again from the same line, and nobody should be asked about it twice.
type recentSkips map[string]*recentSkip

type recentSkip struct {
	reason  string
	retries int
}

func skipKey(call guest.Call) string {
	return string(journal.Digest(fmt.Sprint(call.Line, call.Tool), call.Arguments, call.Full))
}

// note takes a call whose row has had its outcome.
func (r *recentSkips) note(call guest.Call, state actions.State) {
	switch {
	case state.Attempts > 0:
		*r = nil
	case state.Status == actions.Skipped && *r == nil:
		*r = recentSkips{skipKey(call): {reason: state.Note}}
	case state.Status == actions.Skipped:
		(*r)[skipKey(call)] = &recentSkip{reason: state.Note}
	}
}

// outcomeOf returns the outcome of a call that uses a skipped value, or tries a skipped call again.
func (r recentSkips) outcomeOf(call guest.Call) (entry journal.Entry, isSkipped bool) {
	if call.UsesSkipped {
		return journal.Entry{Kind: guest.Skipped}, true
	}
	if len(r) == 0 || r[skipKey(call)] == nil {
		return journal.Entry{}, false
	}
	skip := r[skipKey(call)]
	skip.retries++
	if skip.retries > maxSkipRetries {
		return journal.Entry{Kind: string(tool.Rejected), Data: []byte(skip.reason)}, true
	}
	return journal.Entry{Kind: guest.Skipped}, true
}
