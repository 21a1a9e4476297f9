package engine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/guest"
)

const (
	// maxKnownAssumptions bounds those that a guest can have the host keep, and maxListedAssumptions those of a plan.
	maxKnownAssumptions  = 1000
	maxListedAssumptions = 50
	maxSourceLine        = 120
)

// assumptions collects what one look-ahead has assumed. The zero value is ready.
type assumptions struct {
	guessed []*assumption // by the guest's numbers
	// aboutReads are the host's own: it sees each read that follows a planned write, whatever the guest says.
	aboutReads []*assumption
	known      map[actions.Assumption]bool
	dropped    int
}

type assumption struct {
	actions.Assumption
	rows actions.RowSet // in no order, until they are listed
}

// addGuesses ignores whatever does not make sense, as the guest can send anything. The plan has so many rows.
func (a *assumptions) addGuesses(guesses guest.Guesses, rows int) {
	var declared []json.RawMessage
	_ = json.Unmarshal(guesses.New, &declared)
	for _, text := range declared {
		if len(a.guessed) >= maxKnownAssumptions {
			a.dropped++
			continue
		}
		var one assumption
		_ = json.Unmarshal(text, &one.Assumption)
		effects := []actions.SkipEffect{actions.StopsScript, actions.FailsCheck, actions.PassesCheck}
		if !slices.Contains(effects, one.IfSkipped) {
			one.IfSkipped = ""
		}
		a.guessed = append(a.guessed, &one)
	}
	for i := 0; i+1 < len(guesses.Uses); i += 2 {
		number, row := guesses.Uses[i], guesses.Uses[i+1]
		if number >= 0 && number < len(a.guessed) && row >= 1 && row <= rows {
			a.guessed[number].rows = append(a.guessed[number].rows, row)
		}
	}
}

// addRead notes what it takes for granted to plan on from a call, if that call is a read.
func (a *assumptions) addRead(call guest.Call, response bridge.Response) {
	name := call.Tool[strings.LastIndexByte(call.Tool, ':')+1:]
	var text string
	switch {
	case response.Held != nil, call.UsesSkipped:
		return
	case response.Unanswered:
		text = "the call to %.100s, which depends on the writes before it, succeeds once they have run"
	case foresightOf(call).Affected:
		text = "the call to %.100s, which follows a write to the same thing, leads to no other writes once that has run"
	case response.Record.Outcome == audit.Refused:
		text = "the call to %.100s is refused, as it is now"
	default:
		text = "the call to %.100s, which follows a write, gives the same answer once that has run"
	}
	one := actions.Assumption{Line: call.Line, Text: fmt.Sprintf(text, name)}
	if a.known[one] || len(a.aboutReads) >= maxKnownAssumptions {
		return
	}
	if a.known == nil {
		a.known = map[actions.Assumption]bool{}
	}
	a.known[one] = true
	a.aboutReads = append(a.aboutReads, &assumption{Assumption: one})
}

// list returns the assumptions for a plan, by line. fit makes a script's text fit to be stored.
func (a *assumptions) list(code string, fit func(string) string) (listed []actions.Assumption, omitted int) {
	all := slices.Concat(a.aboutReads, a.guessed)
	if len(all) == 0 {
		return nil, 0
	}
	slices.SortStableFunc(all, func(x, y *assumption) int { return cmp.Compare(x.Line, y.Line) })
	lines := strings.Split(code, "\n")
	for _, one := range all[:min(len(all), maxListedAssumptions)] {
		slices.Sort(one.rows)
		entry := actions.Assumption{
			Line: one.Line, Text: fit(one.Text), Rows: slices.Compact(one.rows).String(), IfSkipped: one.IfSkipped,
		}
		if one.Line >= 1 && one.Line <= len(lines) {
			entry.Source = actions.Clip(fit(strings.TrimSpace(lines[one.Line-1])), maxSourceLine)
		}
		listed = append(listed, entry)
	}
	return listed, len(all) - len(listed) + a.dropped
}
