package actions

import "fmt"

// A Plan says how far ahead an action sees, and what it takes for granted.
type Plan struct {
	// Complete says that the look-ahead reached the script's end and assumed nothing on the way.
	Complete bool `json:"complete"`
	// Line and Reason say where and why the look-ahead stopped, if it did not reach the end.
	Line   int    `json:"stopped_at_line,omitempty"`
	Reason string `json:"stopped_because,omitempty"`
	// Advice tells the script's author how to avoid that stop.
	Advice string `json:"advice,omitempty"`
	// Assumptions are in the order of their lines. AssumptionsOmitted counts those that are not listed.
	Assumptions        []Assumption `json:"assumptions,omitempty"`
	AssumptionsOmitted int          `json:"assumptions_omitted,omitempty"`
	// OldReads lists the script's lines, as in "3,7-8", whose reads came before a write that has been sent. Those are
	// not made again, so the plan may rest on answers that are out of date.
	OldReads string `json:"lines_not_read_again,omitempty"`
}

// An Assumption is a guess that a look-ahead made. If it is wrong, the script may ask for other writes, which
// are reviewed again. It comes from the untrusted script, so it informs a reviewer and permits nothing.
type Assumption struct {
	Line int `json:"line"`
	// Source is the text of that line.
	Source string `json:"source,omitempty"`
	// Text completes "the plan assumes that …".
	Text string `json:"assumes"`
	// Rows are those whose results it is about, as a [RowSet] writes them.
	Rows string `json:"rows,omitempty"`
	// IfSkipped is what the line does when one of those rows is skipped.
	IfSkipped SkipEffect `json:"if_skipped,omitempty"`
}

// A SkipEffect is what a check in a script makes of a skipped row's result. The zero value is nothing of note.
type SkipEffect string

// The effects of a skipped row on a check.
const (
	FailsCheck  SkipEffect = "fails"  // the script treats the row as a failure, and goes on
	StopsScript SkipEffect = "stops"  // the script raises, exits or leaves its loop
	PassesCheck SkipEffect = "passes" // a check that would stop the script looks only for an error, and finds none
)

// Stopped reports whether the look-ahead ended before the script did.
func (p *Plan) Stopped() bool { return p.Reason != "" }

// Outlook says in a sentence or two whether more writes may come. It may hold the script's own text.
func (p *Plan) Outlook() string {
	switch {
	case p.Complete:
		return "The plan is complete: the script should ask for nothing more."
	case p.Stopped():
		return fmt.Sprintf("The plan is incomplete, so the script may ask for more. It stops at line %d: %s.",
			p.Line, p.Reason)
	}
	return "The plan reaches the script's end if its assumptions hold. If one does not, the script may ask for more."
}

// Staleness says which reads are not made again before the plan runs, if any.
func (p *Plan) Staleness() string {
	if p.OldReads == "" {
		return ""
	}
	return fmt.Sprintf("What the script read before its last write was sent (line %s) is not read again, so a change "+
		"to that data since then will not be noticed.", p.OldReads)
}

// Remedy tells the script's author how to need only one review. It starts with a space, so that it can follow another
// sentence, and is empty if there is no advice.
func (p *Plan) Remedy() string {
	if p == nil || p.Advice == "" {
		return ""
	}
	return fmt.Sprintf(" The plan stops at line %d, where %s, so more reviews may follow. To avoid them, call get_run "+
		"with cancel: true, and send a script without the writes that have run. %s.", p.Line, p.Reason, p.Advice)
}
