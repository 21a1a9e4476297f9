package review

import (
	"fmt"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/display"
)

// A Warning is something that a reviewer should know before they approve. One that is added in this file shows on the
// page, in the terminal and in the client's prompt.
type Warning struct {
	Text string
	// Quote, if set, is someone's own words, which follow the text.
	Quote string
	// Label, if set, is a word or two that a page shows in place of the text.
	Label string
	// See, if not nil, is the row of another action that the text speaks of.
	See *actions.Repeat
}

// String returns the warning as one line that is safe to print.
func (w Warning) String() string {
	if w.Quote == "" {
		return display.Line(w.Text)
	}
	return display.Line(w.Text) + ": " + display.Quoted(w.Quote)
}

// ActionWarnings returns the warnings about a pending action as a whole. Each is one or more full sentences.
func (v *View) ActionWarnings() (warnings []Warning) {
	if v.Status() != actions.StatusPending {
		return nil
	}
	if v.Plan != nil && v.Plan.Staleness() != "" {
		warnings = append(warnings, Warning{Text: v.Plan.Staleness()})
	}
	if caution := v.Caution(); caution != "" {
		warnings = append(warnings, Warning{Text: caution})
	}
	return warnings
}

// ToolWarnings returns the warnings about every row of a tool. Each is a clause.
func (v *View) ToolWarnings(name string) (warnings []Warning) {
	facts := v.Tools[name]
	if facts.Destructive {
		warnings = append(warnings, Warning{Text: "its server marks this tool as destructive", Label: "destructive"})
	}
	if facts.Refusal != "" && v.Status() == actions.StatusPending {
		warnings = append(warnings, Warning{Text: "as things stand, these would not run even if approved: " + facts.Refusal})
	}
	isOpen := v.Status() == actions.StatusPending || v.RowsWith(actions.Approved) != nil
	if facts.AwaitsSignIn && isOpen {
		warnings = append(warnings, Warning{Text: "these wait, even if approved, until someone signs in to their server again"})
	}
	return warnings
}

// RowWarnings returns the warnings about row n. Each is a clause.
func (v *View) RowWarnings(n int) (warnings []Warning) {
	if repeat := v.States[n-1].Repeats; repeat != nil {
		text := fmt.Sprintf("this repeats row %d of %s (%s)", repeat.Row, repeat.ActionID, repeat.Status)
		warnings = append(warnings, Warning{Text: text, See: repeat})
	}
	if v.outdated[n] {
		warnings = append(warnings, Warning{Text: "the file has changed since this diff was made, so the diff is out of date"})
	}
	if e := v.Effects[n]; e != nil && e.Renewed && v.States[n-1].Status == actions.Pending {
		warnings = append(warnings, Warning{Text: "this was approved before, but its record has changed since"})
	}
	change := v.Rows[n-1].Change
	if change == nil {
		return warnings
	}
	if change.EditedBy != "" {
		text := change.EditedBy + " had edited this in the earlier plan, and the edit does not carry over"
		warnings = append(warnings, Warning{Text: text})
	}
	if skip := change.Skipped; skip != nil {
		warnings = append(warnings, Warning{Text: skip.By + " had skipped this in the earlier plan", Quote: skip.Reason})
	}
	if change.Rejected != "" {
		warnings = append(warnings, Warning{Text: "this was rejected in the earlier plan", Quote: change.Rejected})
	}
	return warnings
}

// RejectionRisk says what rejecting only some of the rows can do to the others. It is empty if it can do nothing.
func (v *View) RejectionRisk(rows actions.RowSet) string {
	if len(rows) == 0 || v.RejectionWarning(rows[:1]) == "" {
		return ""
	}
	return "A rejected row raises ActionRejected in the script. Unless the script catches that, the rows after it will " +
		"not run, even if approved. To drop only some rows, skip them."
}

// OffersAsShown reports whether the action is being reviewed again because a read has changed. Some reads differ every
// time, so a reviewer must then be able to approve without their being made again.
func (v *View) OffersAsShown() bool {
	for _, e := range v.Effects {
		if e.Renewed {
			return true
		}
	}
	return v.Replaces != nil && v.Replaces.Reads != nil
}
