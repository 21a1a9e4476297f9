package host

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/host/internal/notify"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// PagesPath is where the pages are, under a host's address.
const PagesPath = "/review"

// Waiting is the Status of a filter that lists the actions with a row that is pending or unknown.
const Waiting = store.Waiting

const (
	// factsTime is how long a review waits for the sources of its tools, and maxFacts how many tools it asks about.
	factsTime, maxFacts = 3 * time.Second, 50
	// watchRest bounds what a watcher costs on a busy host.
	watchRest = 400 * time.Millisecond
)

// SetAddress says where this host serves the pages, such as http://127.0.0.1:8601, to every host on its state.
func (h *Host) SetAddress(ctx context.Context, address string) error {
	return h.store.SetInbox(ctx, address)
}

// Address is where people reach the pages: the config's serve.url, or else where this host or another on its state serves them. It may be "".
func (h *Host) Address(ctx context.Context) string {
	if public := h.now().Serve.URL; public != "" {
		return public
	}
	address, _ := h.store.Inbox(ctx) // a report is of use without its link
	return address
}

// ReviewURL returns the page of an action, or "". It gives no right to see it.
func (h *Host) ReviewURL(ctx context.Context, actionID string) string {
	return reviewURL(h.Address(ctx), actionID)
}

func reviewURL(address, actionID string) string {
	if address == "" {
		return ""
	}
	return address + PagesPath + "/actions/" + actionID
}

// Preview is the action's own, with its link.
func (s *Session) Preview(ctx context.Context, action *actions.Action) *actions.Preview {
	preview := action.Preview()
	preview.ReviewURL = s.host.ReviewURL(ctx, action.ID)
	return preview
}

func (h *Host) notices() notify.Settings {
	now := h.now()
	return notify.Settings{Recipients: now.recipients, Remind: now.Review.Remind, Link: h.ReviewURL, Redact: h.Redact}
}

// Inbox is [Session.Actions] with only those that the session has a say on. The owner gets all.
func (s *Session) Inbox(ctx context.Context, filter Filter) ([]ActionSummary, error) {
	if s.name == "" {
		return s.Actions(ctx, filter)
	} else if _, err := s.reviewer(); err != nil {
		return []ActionSummary{}, nil //nolint:nilerr // nothing waits for one who may not decide
	}
	people, allowed := s.host.now().people, map[string]bool{}
	return s.host.store.Actions(ctx, s.scope(), filter, func(a ActionSummary, whole func() (*actions.Action, error)) bool {
		if _, asked := allowed[a.Caller]; !asked {
			allowed[a.Caller] = people.mayDecide(s.name, actions.Caller{Name: a.Caller, Tenant: a.Tenant}) == nil
		}
		if !allowed[a.Caller] || whole == nil {
			return allowed[a.Caller]
		}
		action, err := whole()
		if err != nil {
			return true // its page says what is wrong
		}
		for i, state := range action.States {
			if action.Eligible(i+1, s.name) && (filter.Status != Waiting || state.Status == actions.Unknown) {
				return true
			}
		}
		return s.openRows(action) != nil
	})
}

func (s *Session) openRows(action *actions.Action) actions.RowSet {
	vote := s.people().prepareVote(action, s.vote(time.Now()))
	if rows := action.Open(vote); len(rows) > 0 {
		return rows
	}
	return nil
}

// A Review is an action, and what its reviewer needs beside it.
type Review struct {
	// Action is without its rows' results.
	*actions.Action
	// Reviewer is who the session decides as. Barred, if not nil, is why it may not.
	Reviewer string
	Barred   error
	// Mine are the pending rows that it can still approve.
	Mine actions.RowSet
	// Tools has the facts of each tool, as far as they could be had.
	Tools map[string]bridge.Facts
}

// Review returns an action for a person to decide.
func (s *Session) Review(ctx context.Context, id string) (*Review, error) {
	return s.review(ctx, id, store.Whole)
}

// ReviewOutline is [Session.Review] at the cost of a small action: the heavy rows of a large one are abridged.
// Before a row is shown, [Session.Expand] must put it back in full.
func (s *Session) ReviewOutline(ctx context.Context, id string) (*Review, error) {
	return s.review(ctx, id, store.Outline)
}

// Expand puts rows of a review back in full.
func (s *Session) Expand(ctx context.Context, review *Review, rows ...int) error {
	return s.host.store.Expand(ctx, review.Action, rows)
}

func (s *Session) review(ctx context.Context, id string, detail store.Detail) (*Review, error) {
	h := s.host
	h.reloadIfEdited()
	action, err := h.store.Outline(ctx, s.scope(), id, detail)
	if err != nil {
		return nil, err
	}
	people := s.people()
	r := &Review{Action: action, Tools: h.facts(ctx, action)}
	reviewer, err := s.reviewer()
	if r.Barred = err; err != nil {
		return r, nil
	}
	r.Reviewer, r.Barred = reviewer.name, people.mayDecide(reviewer.name, action.Caller)
	if people.identity(reviewer.name).Tenant != action.Caller.Tenant {
		r.Barred = actions.Errorf(ErrDenied, "%s belongs to another tenant", reviewer.name)
	}
	if r.Barred == nil {
		r.Mine = reviewer.openRows(action)
	}
	return r, nil
}

func (h *Host) facts(ctx context.Context, action *actions.Action) map[string]bridge.Facts {
	if h.Usable() != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, factsTime)
	defer cancel()
	var rows []actions.Row
	for _, row := range action.Rows {
		if len(rows) < maxFacts && !slices.ContainsFunc(rows, func(r actions.Row) bool { return r.Tool == row.Tool }) {
			rows = append(rows, row)
		}
	}
	caller, found := h.now().people.callerOf(store.Run{Caller: action.Caller}), make([]bridge.Facts, len(rows))
	var asking sync.WaitGroup
	for i, row := range rows {
		asking.Go(func() { found[i] = h.bridge.Facts(ctx, caller, row) })
	}
	asking.Wait()
	facts := map[string]bridge.Facts{}
	for i, row := range rows {
		facts[row.Tool] = found[i]
	}
	return facts
}

// Results returns at most size bytes of the result of each of an action's rows in a range, by row. A size of 0 means all.
func (s *Session) Results(ctx context.Context, actionID string, from, to, size int) (map[int][]byte, error) {
	return s.host.store.Results(ctx, s.scope(), actionID, from, to, cmp.Or(size, 1<<30))
}

// Watch returns a stamp that changes with a run and its actions, given the id of any of them, or with no id with the
// actions that are open. It waits until that differs from seen, or ctx ends.
func (s *Session) Watch(ctx context.Context, id, seen string) (string, error) {
	q := s.host.queue
	for topic := cmp.Or(q.store.RunOf(ctx, id), id, store.TopicInbox); ; {
		changed, rested := q.store.Changes(topic), time.After(watchRest)
		stamp, err := q.store.Stamp(ctx, s.scope(), id)
		if err != nil || stamp != seen || !q.pause(ctx, changed) {
			return stamp, err
		}
		<-rested
	}
}
