package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
)

// auditOutcome stores the record of an execution or a settlement, which leaves its row in the given state.
func (t *tx) auditOutcome(record audit.Record, state actions.State) {
	record.ReceiptDigest = receiptDigest(state)
	t.audit(record)
}

// receiptDigest hashes all that a receipt shows. Its text is part of the audit record's format.
func receiptDigest(s actions.State) string {
	text := fmt.Appendf(nil, "%s\n%q\n%d\n%s\n%d\n%d\n%d\n%t\n%q\n%s\n",
		s.Status, s.DecidedBy, s.DecidedAt.UnixMilli(), s.Digest, s.Attempts, s.StartedAt.UnixMilli(),
		s.FinishedAt.UnixMilli(), s.AsShown, s.SettledBy, actions.Digest(s.Result))
	for _, vote := range s.Votes {
		text = fmt.Appendf(text, "%q %d\n", vote.By, vote.At.UnixMilli())
	}
	return actions.Digest(text)
}

// ReceiptCounts say how many actions were compared with the audit log.
type ReceiptCounts struct {
	Compared int `json:"compared"`
	// TooOld counts those whose records retention has removed.
	TooOld int `json:"too_old,omitempty"`
}

// VerifyReceipts compares each action's file, votes and outcomes with the audit log, and stops at the first that
// differs. isPruned says that retention has removed the start of the log.
func (s *Store) VerifyReceipts(ctx context.Context, isPruned bool) (counts ReceiptCounts, err error) {
	for lastID := ""; ; {
		var ids []string
		err := s.query(ctx, func(t *tx) {
			ids = t.query(`SELECT id FROM actions WHERE id > $1 ORDER BY id LIMIT $2`, lastID, runBatch).strings()
		})
		if err != nil || ids == nil {
			return counts, err
		}
		for _, id := range ids {
			if err := s.verifyAction(ctx, id, isPruned, &counts); err != nil {
				return counts, err
			}
			lastID = id
		}
		if ctx.Err() != nil {
			return counts, context.Cause(ctx)
		}
	}
}

func (s *Store) verifyAction(ctx context.Context, id string, isPruned bool, counts *ReceiptCounts) error {
	var stored storedAction
	if err := s.read(ctx, func(t *tx) { stored = t.storedWithRecords(id) }); err != nil || !stored.exists {
		return err
	}
	history := newHistory(id, stored.links)
	hasFirstCall := len(history.Records) > 0 && history.Records[0].Event == audit.Call && history.Records[0].Rows == "1"
	switch {
	case !hasFirstCall && isPruned:
		counts.TooOld++
		return nil
	case !hasFirstCall:
		return differs(id, "the log has no record of its being asked for")
	}

	counts.Compared++
	if fault := stored.fileFault(history); fault != "" {
		return differs(id, fault)
	}
	for i, state := range stored.states {
		if fault := receiptFault(state, history.Of(i+1)); fault != "" {
			return differs(fmt.Sprintf("row %d of %s", i+1, id), fault)
		}
	}
	return nil
}

func differs(what, how string) error {
	return actions.Errorf(ErrBroken, "%s differs from the audit log: %s", what, how)
}

// A storedAction is an action and its audit records, as they were at one moment.
type storedAction struct {
	// exists is false if retention has just removed the action.
	exists bool
	digest string
	file   []byte
	states []actions.State
	// links include the records that are still queued, with no number.
	links []Link
}

func (t *tx) storedWithRecords(id string) (a storedAction) {
	var revision int
	a.exists = t.query(`SELECT revision, digest FROM actions WHERE id = $1`, id).scan(&revision, &a.digest)
	a.file = t.arrowFile(id, revision)
	a.states = t.rowStates(id, 0, true)
	a.links = t.linksOfAction(Scope{}, id)
	if t.db.queuesAudit() {
		queued := t.query(`SELECT record FROM audit_queue WHERE strpos(record, $1) > 0 ORDER BY id`,
			`"action_id":"`+id+`"`)
		for _, record := range queued.strings() {
			a.links = append(a.links, Link{Record: record})
		}
	}
	return a
}

// fileFault says how the action's rows differ from those that were last decided, or returns "".
func (a storedAction) fileFault(history History) string {
	decided, _ := lastRecord(history.Records, func(r audit.Record) bool { return r.Digest != "" })
	switch {
	case actions.Verify(a.file, a.digest) != nil:
		return "its Arrow file has been changed"
	case decided.Digest != "" && decided.Digest != a.digest:
		return fmt.Sprintf("its Arrow file is not the one that record %d names", decided.Seq)
	case len(a.states) != len(history.byRow):
		return fmt.Sprintf("the log has %d rows, and it has %d", len(history.byRow), len(a.states))
	}
	return ""
}

func lastRecord(records []audit.Record, fits func(audit.Record) bool) (audit.Record, bool) {
	for _, record := range slices.Backward(records) {
		if fits(record) {
			return record, true
		}
	}
	return audit.Record{}, false
}

// receiptFault says how a row's state differs from its records, or returns "".
func receiptFault(state actions.State, records []audit.Record) string {
	if fault := decisionFault(state, records); fault != "" {
		return fault
	}
	return outcomeFault(state, records)
}

// decisionFault checks who is said to have decided a row, and when.
func decisionFault(state actions.State, records []audit.Record) string {
	var voters []string
	for _, vote := range state.Votes {
		isThisVote := func(r audit.Record) bool {
			return r.Outcome == string(actions.Approved) && r.Actor == vote.By && r.Time.UnixMilli() == vote.At.UnixMilli()
		}
		if !slices.ContainsFunc(records, isThisVote) {
			return fmt.Sprintf("the log has no approval by %.100q at the time of that vote", vote.By)
		}
		voters = append(voters, vote.By)
	}

	decision, isDecided := lastRecord(records, func(r audit.Record) bool {
		return r.Event == audit.Decision && slices.Contains(verdicts, r.Outcome)
	})
	isRefusal := decision.Outcome == string(actions.Rejected) || decision.Outcome == string(actions.Skipped)
	needsDecider := isRefusal || state.Attempts > 0 || slices.Contains(decidedStatuses, state.Status)
	deciders := decision.Actor
	switch {
	case state.DecidedBy == "" && needsDecider:
		return fmt.Sprintf("it is %s, and names nobody who decided it", state.Status)
	case state.DecidedBy == "":
		return ""
	case !isDecided:
		return fmt.Sprintf("it names %.100q, and the log has no decision", state.DecidedBy)
	case isRefusal != (state.Status == actions.Rejected || state.Status == actions.Skipped):
		return fmt.Sprintf("it is %s, and record %d says %s", state.Status, decision.Seq, decision.Outcome)
	case state.Digest != decision.Digest || state.DecidedAt.UnixMilli() != decision.Time.UnixMilli():
		return fmt.Sprintf("the time or the digest of its decision is not that of record %d", decision.Seq)
	case decision.Outcome == allowedOutcome && strings.HasPrefix(state.DecidedBy, byRule):
		return ""
	case decision.Outcome == string(actions.Skipped) && decision.Actor == hostActor: // carried from an earlier plan
		return ""
	case decision.Outcome == string(actions.Approved) && voters != nil:
		deciders = strings.Join(voters, ", ")
	}
	if state.DecidedBy != deciders {
		return fmt.Sprintf("it names %.100q, and record %d names %.100q", state.DecidedBy, decision.Seq, decision.Actor)
	}
	return ""
}

// verdicts are the outcomes of the records that can decide a row, and decidedStatuses those that only they lead to.
var (
	verdicts = []string{
		string(actions.Approved), string(actions.Rejected), string(actions.Skipped), allowedOutcome,
	}
	decidedStatuses = []actions.RowStatus{actions.Approved, actions.Rejected, actions.Skipped}
)

// outcomeFault checks what is said to have become of a row.
func outcomeFault(state actions.State, records []audit.Record) string {
	outcome, hasOutcome := lastRecord(records, func(r audit.Record) bool {
		return r.Event == audit.Execution || r.Event == audit.Settlement
	})
	wasSent := slices.Contains([]actions.RowStatus{actions.Succeeded, actions.Failed, actions.Unknown}, state.Status)
	isBeingSentAgain := state.Status == actions.Executing && outcome.Outcome == string(actions.Unknown)
	switch {
	case !hasOutcome && wasSent:
		return fmt.Sprintf("it is %s, and the log has no record of its being sent", state.Status)
	case !hasOutcome || isBeingSentAgain:
		return ""
	case outcome.Outcome != string(state.Status):
		return fmt.Sprintf("it is %s, and record %d says %s", state.Status, outcome.Seq, outcome.Outcome)
	case outcome.ReceiptDigest != "" && outcome.ReceiptDigest != receiptDigest(state):
		return fmt.Sprintf("its receipt has been changed since record %d", outcome.Seq)
	}
	return ""
}
