package audit

import "strings"

// Step says what a record of an action's row has done to that row, such as "Approved by alice".
func (r Record) Step() string {
	switch {
	case r.Event == Call && r.Outcome == Refused:
		return "Not sent, since it reached no tool"
	case r.Event == Call:
		return "Asked for by " + r.Actor
	case r.Event == Execution && r.Outcome == "lapsed":
		return "Not sent, and lapsed"
	case r.Event == Execution && r.Outcome == "unknown":
		return "Sent, with an unknown outcome"
	case r.Event == Execution:
		return "Sent, and " + r.Outcome
	case r.Event == LateAnswer:
		return "Answered late: " + r.Outcome
	case r.Event == Settlement:
		return "Settled as " + r.Outcome + " by " + r.Actor
	case r.Outcome == "":
		return string(r.Event)
	}
	return strings.ToUpper(r.Outcome[:1]) + r.Outcome[1:] + " by " + r.Actor
}
