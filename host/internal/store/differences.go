package store

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
)

// This file says how an action differs from its audit records. Each check returns a clause, or "" if it finds nothing.

func (a storedAction) differenceFrom(history History) string {
	differs := func(what, how string) string { return what + " differs from the audit log: " + how }
	if !history.isWhole() {
		return differs(a.id, "the log has no record of its being asked for")
	}
	file, err := actions.Decode(a.file, a.digest)
	if err != nil {
		return differs(a.id, "its Arrow file has been changed")
	}
	if how := cmp.Or(a.checkRowCount(file, history), a.checkRevisions(history)); how != "" {
		return differs(a.id, how)
	}

	for i, state := range a.states {
		row := loggedRow{Row: file.Rows[i], state: state, records: history.Of(i + 1), digest: a.digest}
		if how := cmp.Or(row.checkCall(), row.checkVotes(), row.checkDecision(), row.checkOutcome()); how != "" {
			return differs(fmt.Sprintf("row %d of %s", i+1, a.id), how)
		}
	}
	return ""
}

func (a storedAction) checkRowCount(file *actions.File, history History) string {
	for _, count := range []int{len(a.states), len(file.Rows)} {
		if count != len(history.byRow) {
			return fmt.Sprintf("the log has %d rows, and it has %d", len(history.byRow), count)
		}
	}
	return ""
}

// checkRevisions checks that the action has had another Arrow file only by an edit, or by being reopened.
func (a storedAction) checkRevisions(history History) string {
	var known audit.Record // the latest that names the file
	for _, record := range history.Records {
		namesFile := record.Digest != "" && (record.Event == audit.Decision || record.Outcome == audit.Held)
		if !namesFile {
			continue
		}
		mayRevise := record.Outcome == editedOutcome || record.Outcome == reopenedOutcome
		if known.Digest != "" && record.Digest != known.Digest && !mayRevise {
			return fmt.Sprintf("its Arrow file changed with no edit, between records %d and %d", known.Seq, record.Seq)
		}
		known = record
	}
	if known.Digest != "" && known.Digest != a.digest {
		return fmt.Sprintf("its Arrow file is not the one that record %d names", known.Seq)
	}
	return ""
}

// A loggedRow is a row as it is stored, and its records. digest is that of its action.
type loggedRow struct {
	actions.Row
	state   actions.State
	records []audit.Record
	digest  string
}

// last returns the row's latest record that has an event and one of the outcomes, or with no outcomes any.
func (r loggedRow) last(event audit.Event, outcomes ...string) (audit.Record, bool) {
	for _, record := range slices.Backward(r.records) {
		if record.Event == event && (outcomes == nil || slices.Contains(outcomes, record.Outcome)) {
			return record, true
		}
	}
	return audit.Record{}, false
}

func (r loggedRow) is(statuses ...actions.RowStatus) bool {
	return slices.Contains(statuses, r.state.Status)
}

func (r loggedRow) contradicts(record audit.Record) string {
	return fmt.Sprintf("it is %s, and record %d says %s", r.state.Status, record.Seq, record.Outcome)
}

// checkCall checks the row's arguments against those that were asked for or last edited.
func (r loggedRow) checkCall() string {
	call, isEdited := r.last(audit.Decision, editedOutcome)
	if !isEdited {
		call, _ = r.last(audit.Call, audit.Held)
	}
	if call.ArgumentsDigest != "" && call.ArgumentsDigest != actions.Digest(r.Arguments) {
		return fmt.Sprintf("its arguments are not those of record %d", call.Seq)
	}
	return ""
}

func isRecordOf(vote actions.Vote, r audit.Record) bool {
	return r.Outcome == string(actions.Approved) && r.Actor == vote.By && r.Time.UnixMilli() == vote.At.UnixMilli()
}

func (r loggedRow) checkVotes() string {
	for _, vote := range r.state.Votes {
		if !slices.ContainsFunc(r.records, func(record audit.Record) bool { return isRecordOf(vote, record) }) {
			return fmt.Sprintf("the log has no approval by %.100q at the time of that vote", vote.By)
		}
	}
	return ""
}

// checkDecision checks who is said to have decided the row, and when.
func (r loggedRow) checkDecision() string {
	cancellation, isCancelled := r.last(audit.Decision, string(actions.Cancelled))
	if isCancelled && r.is(actions.Pending, actions.Approved) {
		return r.contradicts(cancellation)
	}

	decision, _ := r.last(audit.Decision,
		string(actions.Approved), string(actions.Rejected), string(actions.Skipped), allowedOutcome, reopenedOutcome)
	switch decision.Outcome {
	case string(actions.Rejected), string(actions.Skipped):
		return r.checkRefusal(decision)
	case string(actions.Approved):
		return r.checkApproval(decision)
	case allowedOutcome:
		return r.checkDecider(decision, byRule+strconv.Quote(r.AllowedBy))
	}
	return r.checkUndecided()
}

func (r loggedRow) checkUndecided() string {
	switch {
	case r.state.DecidedBy != "":
		return fmt.Sprintf("it names %.100q, and by the log it is not decided", r.state.DecidedBy)
	case r.state.Attempts > 0 || r.is(actions.Approved, actions.Executing, actions.Rejected, actions.Skipped):
		return fmt.Sprintf("it is %s, and by the log it is not decided", r.state.Status)
	}
	return ""
}

func (r loggedRow) checkRefusal(decision audit.Record) string {
	isCarried := decision.Actor == hostActor && r.is(actions.Skipped) // its decider is in an earlier action's records
	// PostgreSQL and JSON replace these characters in different ways.
	isReasonExact := !strings.ContainsAny(decision.Reason, "\x00\ufffd")
	switch {
	case string(r.state.Status) != decision.Outcome:
		return r.contradicts(decision)
	case isCarried:
		return ""
	case isReasonExact && r.state.Note != decision.Reason && r.state.Note != actions.DependantNote+decision.Reason:
		return fmt.Sprintf("its reason is not that of record %d", decision.Seq)
	}
	return r.checkDecider(decision, decision.Actor)
}

// checkApproval checks a row whose latest decision is a vote, which may have left its quorum unmet.
func (r loggedRow) checkApproval(decision audit.Record) string {
	var voters []string
	for _, vote := range r.state.Votes {
		voters = append(voters, vote.By)
	}
	hasThatVote := slices.ContainsFunc(r.state.Votes, func(vote actions.Vote) bool { return isRecordOf(vote, decision) })
	mayBeClearedByEdit := decision.Digest != r.digest
	switch {
	case !hasThatVote && !mayBeClearedByEdit:
		return fmt.Sprintf("it lacks the vote of record %d", decision.Seq)
	case actions.Unmet(r.Needs, r.state.Votes) != "":
		return r.checkUndecided()
	case r.is(actions.Pending, actions.Rejected, actions.Skipped):
		return r.contradicts(decision)
	}
	return r.checkDecider(decision, strings.Join(voters, ", "))
}

func (r loggedRow) checkDecider(decision audit.Record, decider string) string {
	switch {
	case r.state.DecidedBy != decider:
		return fmt.Sprintf("it names %.100q, and by record %d that is %.100q", r.state.DecidedBy, decision.Seq, decider)
	case r.state.Digest != decision.Digest || r.state.DecidedAt.UnixMilli() != decision.Time.UnixMilli():
		return fmt.Sprintf("the time or the digest of its decision is not that of record %d", decision.Seq)
	}
	return ""
}

// checkOutcome checks what is said to have become of the row.
func (r loggedRow) checkOutcome() string {
	outcome, hasOutcome := r.last(audit.Settlement) // which is final
	if !hasOutcome {
		outcome, hasOutcome = r.last(audit.Execution)
	}
	isBeingSentAgain := r.is(actions.Executing) && outcome.Outcome == string(actions.Unknown)
	switch {
	case !hasOutcome && r.is(actions.Succeeded, actions.Failed, actions.Unknown):
		return fmt.Sprintf("it is %s, and the log has no record of its being sent", r.state.Status)
	case !hasOutcome || isBeingSentAgain:
		return ""
	case outcome.Outcome != string(r.state.Status):
		return r.contradicts(outcome)
	case outcome.ReceiptDigest != "" && outcome.ReceiptDigest != receiptDigest(r.state):
		return fmt.Sprintf("its receipt has been changed since record %d", outcome.Seq)
	}
	return ""
}
