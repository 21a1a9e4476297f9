package store

import "context"

// SetInbox records where this host serves its pages, for as long as it lives.
func (s *Store) SetInbox(ctx context.Context, url string) error {
	return s.write(ctx, relaxed, func(t *tx) {
		t.lock("inboxes")
		for _, holder := range t.query(`SELECT holder FROM inboxes`).strings() {
			if holder == s.holder || s.db.isGone(t, holder) {
				t.exec(`DELETE FROM inboxes WHERE holder = $1`, holder)
			}
		}
		t.exec(`INSERT INTO inboxes (holder, url) VALUES ($1, $2)`, s.holder, url)
	})
}

// Inbox returns where a living host serves the pages, or "". All hosts give the same one, since a browser's sign-in
// holds for one address.
func (s *Store) Inbox(ctx context.Context) (url string, err error) {
	err = s.query(ctx, func(t *tx) {
		for _, inbox := range t.inboxes() {
			if inbox.holder == s.holder || !s.db.isGone(t, inbox.holder) {
				url = inbox.url
				return
			}
		}
	})
	return url, err
}

type inbox struct{ holder, url string }

func (t *tx) inboxes() (all []inbox) {
	var one inbox
	t.query(`SELECT holder, url FROM inboxes ORDER BY url`).each([]any{&one.holder, &one.url}, func() {
		all = append(all, one)
	})
	return all
}
