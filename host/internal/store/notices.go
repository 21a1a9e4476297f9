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

// A Notice tells one recipient of an action.
type Notice struct {
	ID, Kind, Recipient string
	// Attempts counts the present one.
	Attempts int
	Action   ActionSummary
}

// Announce queues notices of each pending action that is new or expires within remind, once among all hosts.
// An action gets no reminder if its whole life is under twice that time.
func (s *Store) Announce(ctx context.Context, remind time.Duration, recipients func(tenant string) []string) error {
	type due struct {
		id, runID, tenant string
		stage             int
	}
	var all []due
	err := s.read(ctx, func(t *tx) {
		var d due
		const query = `SELECT a.id, run_id, tenant, announced FROM actions a JOIN runs ON runs.id = run_id WHERE a.status = 'pending' AND `
		t.each([]any{&d.id, &d.runID, &d.tenant, &d.stage}, func() { all = append(all, d) },
			query+`announced = 0 UNION ALL `+query+`announced = 1 AND expires_at < $1 AND expires_at - a.created_at >= $2 LIMIT 50`,
			t.now.Add(remind).UnixMilli(), 2*remind.Milliseconds())
	})
	if err != nil || all == nil {
		return err
	}
	return s.write(ctx, false, func(t *tx) {
		for _, d := range all {
			if !t.tryLock("run", d.runID) {
				continue
			}
			if t.exec(`UPDATE actions SET announced = announced + 1 WHERE id = $1 AND announced = $2`, d.id, d.stage) == 0 {
				continue
			}
			for _, to := range recipients(d.tenant) {
				t.exec(`INSERT INTO notices (id, action_id, kind, recipient, attempts, due_at) VALUES ($1, $2, $3, $4, 0, $5)`,
					NewID("msg"), d.id, []string{NoticeNew, NoticeExpiring}[d.stage], to, millis{&t.now})
			}
		}
	})
}

// TakeNotice returns a recipient's oldest notice that is due, and keeps it from other hosts for a time. Its ID is empty if there is none.
func (s *Store) TakeNotice(ctx context.Context, recipient string, hold time.Duration) (n Notice, err error) {
	n.Recipient = recipient
	err = s.read(ctx, func(t *tx) {
		t.get([]any{&n.ID, &n.Kind, &n.Attempts, &n.Action.ID},
			`SELECT id, kind, attempts, action_id FROM notices WHERE recipient = $1 AND due_at <= $2 ORDER BY due_at LIMIT 1`, recipient, millis{&t.now})
	})
	if err != nil || n.ID == "" {
		return Notice{}, err
	}
	err = s.write(ctx, false, func(t *tx) {
		if t.exec(`UPDATE notices SET attempts = attempts + 1, due_at = $3 WHERE id = $1 AND attempts = $2`, n.ID, n.Attempts, t.now.Add(hold).UnixMilli()) == 0 {
			n = Notice{}
		} else if n.Attempts++; t.get(n.Action.columns(), summaryQuery+`a.id = $1`, n.Action.ID) {
			t.count(&n.Action)
		}
	})
	return n, err
}

// FinishNotice has a notice tried again after a time or, if that is zero, removes it.
func (s *Store) FinishNotice(ctx context.Context, id string, retry time.Duration) error {
	return s.write(context.WithoutCancel(ctx), false, func(t *tx) {
		if retry > 0 {
			t.exec(`UPDATE notices SET due_at = $2 WHERE id = $1`, id, t.now.Add(retry).UnixMilli())
		} else {
			t.exec(`DELETE FROM notices WHERE id = $1`, id)
		}
	})
}
