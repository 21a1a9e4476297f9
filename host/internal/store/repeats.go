package store

import (
	"time"

	"github.com/drawbridge/drawbridge/actions"
)

// repeatWindow is how long a decided row makes an equal one look like a repeat.
const repeatWindow = 7 * 24 * time.Hour

// repeatWeight says how much an equal row in each status matters to a reviewer. A row in any other is no repeat.
var repeatWeight = map[actions.RowStatus]int{
	actions.Pending:   1,
	actions.Failed:    2,
	actions.Skipped:   3,
	actions.Rejected:  3,
	actions.Approved:  4,
	actions.Executing: 5,
	actions.Succeeded: 6,
	actions.Unknown:   7,
}

// fingerprint is the same for equal calls within one tenant.
func fingerprint(tenant string, call actions.Call) string {
	return actions.Digest([]byte(call.Fingerprint() + tenant))[:32]
}

// markRepeats sets Repeats in each pending row that has an equal row in another action.
func (t *tx) markRepeats(a *actions.Action) {
	repeats := t.findRepeats(a.ID)
	if len(repeats) == 0 {
		return
	}
	var n int
	var key string
	t.query(`
		SELECT n, fingerprint
		FROM action_rows
		WHERE action_id = $1 AND status = 'pending'`,
		a.ID,
	).each([]any{&n, &key}, func() {
		if repeat, found := repeats[key]; found {
			a.States[n-1].Repeats = &repeat
		}
	})
}

// findRepeats returns, by fingerprint, the rows of other actions that equal an action's pending ones. Of several it
// keeps the one that matters most, and of those the latest. A row that a restore cancelled counts as unknown.
func (t *tx) findRepeats(actionID string) map[string]actions.Repeat {
	repeats := map[string]actions.Repeat{}
	var key string
	var repeat actions.Repeat
	t.query(`
		SELECT fingerprint, action_id, n, CASE WHEN note = $3 THEN 'unknown' ELSE status END
		FROM action_rows
		WHERE fingerprint IN (SELECT fingerprint FROM action_rows WHERE action_id = $1 AND status = 'pending')
			AND action_id <> $1
			AND (decided_at > $2 OR status = 'pending' OR note = $3)
		ORDER BY decided_at`,
		actionID, t.now.Add(-repeatWindow).UnixMilli(), restoredNote,
	).each([]any{&key, &repeat.ActionID, &repeat.Row, &repeat.Status}, func() {
		weight := repeatWeight[repeat.Status]
		if weight > 0 && weight >= repeatWeight[repeats[key].Status] {
			repeats[key] = repeat
		}
	})
	return repeats
}
