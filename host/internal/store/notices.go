package store

import (
	"context"
	"time"
)

// The kinds of notice.
const (
	NoticeNew      = "action.pending"
	NoticeExpiring = "action.expiring"
)

// noticeKinds are in the order in which an action gets them. Its column announced counts those that it has had.
var noticeKinds = []string{NoticeNew, NoticeExpiring}

// A Notice tells one recipient of an action.
type Notice struct {
	ID, Kind, Recipient string
	// Attempts counts the tries to deliver it, including the present one.
	Attempts int
	Action   ActionSummary
}

// An unannounced is an action that is due for its next kind of notice.
type unannounced struct {
	id, runID, tenant string
	announced         int
}

// Announce queues notices of each pending action that is new or expires within remind, once among all hosts.
// An action gets no reminder if its whole life is under twice that time.
func (s *Store) Announce(ctx context.Context, remind time.Duration, recipients func(tenant string) []string) error {
	var due []unannounced
	err := s.read(ctx, func(t *tx) { due = t.unannouncedActions(remind) })
	if err != nil || due == nil {
		return err
	}
	return s.write(ctx, relaxed, func(t *tx) {
		for _, action := range due {
			t.announce(action, recipients)
		}
	})
}

func (t *tx) unannouncedActions(remind time.Duration) (due []unannounced) {
	const selectPending = `
		SELECT a.id, run_id, tenant, announced
		FROM actions a JOIN runs ON runs.id = run_id
		WHERE a.status = 'pending'`
	var action unannounced
	t.query(
		selectPending+` AND announced = 0
		UNION ALL`+
			selectPending+` AND announced = 1 AND expires_at < $1 AND expires_at - a.created_at >= $2
		LIMIT 50`,
		t.now.Add(remind).UnixMilli(), 2*remind.Milliseconds(),
	).each([]any{&action.id, &action.runID, &action.tenant, &action.announced}, func() { due = append(due, action) })
	return due
}

// announce queues an action's next notices, unless another host has done so or is changing its run.
func (t *tx) announce(action unannounced, recipients func(tenant string) []string) {
	if !t.tryLock("run", action.runID) {
		return
	}
	changed := t.exec(`
		UPDATE actions
		SET announced = announced + 1
		WHERE id = $1 AND announced = $2`,
		action.id, action.announced)
	if changed == 0 {
		return
	}
	for _, recipient := range recipients(action.tenant) {
		t.exec(`
			INSERT INTO notices (id, action_id, kind, recipient, attempts, due_at)
			VALUES ($1, $2, $3, $4, 0, $5)`,
			NewID("msg"), action.id, noticeKinds[action.announced], recipient, millis{&t.now})
	}
}

// TakeNotice returns a recipient's oldest notice that is due, and keeps it from other hosts for the time hold. The
// notice's ID is empty if there is none.
func (s *Store) TakeNotice(ctx context.Context, recipient string, hold time.Duration) (Notice, error) {
	notice := Notice{Recipient: recipient}
	err := s.read(ctx, func(t *tx) {
		t.query(`
			SELECT id, kind, attempts, action_id
			FROM notices
			WHERE recipient = $1 AND due_at <= $2
			ORDER BY due_at
			LIMIT 1`,
			recipient, millis{&t.now},
		).scan(&notice.ID, &notice.Kind, &notice.Attempts, &notice.Action.ID)
	})
	if err != nil || notice.ID == "" {
		return Notice{}, err
	}

	err = s.write(ctx, relaxed, func(t *tx) {
		changed := t.exec(`
			UPDATE notices
			SET attempts = attempts + 1, due_at = $3
			WHERE id = $1 AND attempts = $2`,
			notice.ID, notice.Attempts, t.now.Add(hold).UnixMilli())
		if changed == 0 { // another host was first
			notice = Notice{}
			return
		}
		notice.Attempts++
		if t.query(selectSummaries+` WHERE a.id = $1`, notice.Action.ID).scan(notice.Action.columns()...) {
			t.countRows(&notice.Action)
		}
	})
	return notice, err
}

// FinishNotice has a notice tried again after a time or, if that is zero, removes it.
func (s *Store) FinishNotice(ctx context.Context, id string, retry time.Duration) error {
	return s.write(context.WithoutCancel(ctx), relaxed, func(t *tx) {
		if retry > 0 {
			t.exec(`UPDATE notices SET due_at = $2 WHERE id = $1`, id, t.now.Add(retry).UnixMilli())
		} else {
			t.exec(`DELETE FROM notices WHERE id = $1`, id)
		}
	})
}

// PostponeNotices keeps all of a recipient's queued notices from being due for a time.
func (s *Store) PostponeNotices(ctx context.Context, recipient string, pause time.Duration) error {
	return s.write(context.WithoutCancel(ctx), relaxed, func(t *tx) {
		t.exec(`UPDATE notices SET due_at = $2 WHERE recipient = $1 AND due_at < $2`,
			recipient, t.now.Add(pause).UnixMilli())
	})
}
