// Package review is what a person sees of an action, and what they can do to it.
//
// A [View] is the one account of an action, with its marks and warnings. The page, the terminal and the client's
// prompt only render it. Its texts hold the words of scripts and servers as they are, so a renderer must escape them.
//
// Deciding, editing and settling all pass through [Service.change], which checks the reviewer's right in the same
// transaction. Nothing here sends a call. A [Service] is safe for concurrent use, and a View is not.
package review

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host/internal/api"
	"github.com/drawbridge/drawbridge/host/internal/auth"
	"github.com/drawbridge/drawbridge/host/internal/engine"
	"github.com/drawbridge/drawbridge/host/internal/settings"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

const (
	// factsTime is how long a review waits for the sources of its tools.
	factsTime = 3 * time.Second
	// maxFacts is how many tools a review asks about.
	maxFacts = 50
	// maxDiffs is how many rows' diffs a review makes again.
	maxDiffs = 250
	// wholeResult is more bytes than any result has.
	wholeResult = 1 << 30
)

// A Service shows actions, and records what people decide.
type Service struct {
	Store    *store.Store
	Bridge   *bridge.Bridge
	Settings *settings.Manager
	Auth     *auth.Service
	Engine   *engine.Engine

	tickets tickets
}

// A View is an action, and what its reviewer needs beside it. With only an Action, it has all that needs no host.
type View struct {
	*actions.Action
	// Reviewer is who the viewer decides as. Barred, if not nil, is why they may not decide this action.
	Reviewer string
	Barred   error
	// Mine are the pending rows that the reviewer can still approve, or nil.
	Mine actions.RowSet
	// SharedVote, if set, explains that another identity has used the reviewer's vote on some pending row.
	SharedVote string
	// MustChoose says that the viewer is the owner, and is barred only for not having said which reviewer they are.
	MustChoose bool
	// Tools has the facts of each tool, as far as they could be had.
	Tools map[string]bridge.Facts
	// Effects has what each row will change, where that is known. It is empty for one who may not review the action.
	Effects map[int]*actions.Effect
	// URL is the action's page, or "".
	URL string

	// sent has what was sent for the rows with references, and outdated the rows whose diffs no longer hold.
	sent     map[int]actions.Call
	outdated map[int]bool
}

// View returns an action for a person to decide, without its rows' results. With [store.Outline], the heavy rows of a
// large action are abridged, and [Service.Expand] must put a row back in full before it is shown.
func (s *Service) View(ctx context.Context, actor auth.Actor, id string, detail store.Detail) (*View, error) {
	reviewer, barred := actor.Reviewer()
	action, err := s.Store.Outline(ctx, actor.Scope(), id, detail)
	if err != nil {
		return nil, err
	}
	view := &View{Action: action, Barred: barred, URL: api.ReviewURL(s.Settings.Address(ctx), id)}
	if barred == nil {
		view.Reviewer = reviewer.Name()
		view.Barred = reviewer.MayDecide(action.Caller)
	}
	view.MustChoose = barred != nil && choicesFor(actor, action) != nil
	if view.Barred == nil {
		view.Mine = openRows(reviewer, action)
		view.SharedVote = sharedVote(reviewer, action)
	}
	if view.Barred == nil || actor.IsOwner() {
		if view.Effects, err = s.Store.Effects(ctx, id, 1, len(action.Rows)); err != nil {
			return nil, err
		}
	}

	asking, cancel := context.WithTimeout(ctx, factsTime)
	defer cancel()
	view.Tools = s.facts(asking, action)
	view.outdated = s.outdatedDiffs(asking, action)
	if view.hasSentReferences() {
		return view, s.LoadResults(ctx, actor, view)
	}
	return view, nil
}

// WholeView is [Service.View] with every row in full, and with the results of those that have run.
func (s *Service) WholeView(ctx context.Context, actor auth.Actor, id string) (*View, error) {
	view, err := s.View(ctx, actor, id, store.Whole)
	if err != nil {
		return nil, err
	}
	return view, s.LoadResults(ctx, actor, view)
}

func (v *View) hasSentReferences() bool {
	for i, row := range v.Rows {
		if row.References != nil && v.States[i].Attempts > 0 {
			return true
		}
	}
	return false
}

// LoadResults puts the rows' results into a view, once. With them, it shows each row as it was sent.
func (s *Service) LoadResults(ctx context.Context, actor auth.Actor, view *View) error {
	if view.sent != nil {
		return nil
	}
	results, err := s.Results(ctx, actor, view.ID, 1, len(view.Rows), 0)
	if err != nil {
		return err
	}
	for n, result := range results {
		view.States[n-1].Result = result
	}
	view.sent = view.SentCalls()
	return nil
}

// outdatedDiffs asks again what the first pending rows that have a diff would change, and returns those that differ.
func (s *Service) outdatedDiffs(ctx context.Context, action *actions.Action) map[int]bool {
	current := s.Settings.Current()
	rows := slices.DeleteFunc(action.RowsWith(actions.Pending), func(n int) bool {
		return action.Rows[n-1].Diff == "" || action.Rows[n-1].Abridged != nil
	})
	if len(rows) == 0 || current.Unusable != nil {
		return nil
	}
	asker := current.People.Asker(action)
	outdated := map[int]bool{}
	for _, n := range rows[:min(len(rows), maxDiffs)] {
		now := s.Bridge.Check(ctx, current.Request(asker, action.Rows[n-1]))
		if ctx.Err() != nil {
			break
		}
		wouldFail := now.Err != nil && now.Err.Kind == tool.Failed && !now.Unavailable
		wouldHaveFailed := strings.HasPrefix(action.Rows[n-1].Diff, bridge.WouldFail)
		outdated[n] = wouldFail && !wouldHaveFailed || now.Held != nil && now.Held.Diff != action.Rows[n-1].Diff
	}
	return outdated
}

// openRows returns the pending rows that a reviewer can still approve, or nil.
func openRows(reviewer auth.Actor, action *actions.Action) actions.RowSet {
	vote, err := reviewer.Vote(action, time.Now())
	if err != nil {
		return nil
	}
	if rows := action.ApprovableRows(vote); len(rows) > 0 {
		return rows
	}
	return nil
}

// sharedVote returns [actions.Action.SharedVote] for the first pending row that it applies to, or "".
func sharedVote(reviewer auth.Actor, action *actions.Action) string {
	vote, err := reviewer.Vote(action, time.Now())
	if err != nil {
		return ""
	}
	for _, n := range action.RowsWith(actions.Pending) {
		if why := action.SharedVote(n, vote); why != "" {
			return why
		}
	}
	return ""
}

// facts asks the sources of an action's tools what they say of those tools at present.
func (s *Service) facts(ctx context.Context, action *actions.Action) map[string]bridge.Facts {
	current := s.Settings.Current()
	if current.Unusable != nil {
		return nil
	}
	var samples []actions.Row // the first row of each tool
	for _, row := range action.Rows {
		sameTool := func(sample actions.Row) bool { return sample.Tool == row.Tool }
		if len(samples) < maxFacts && !slices.ContainsFunc(samples, sameTool) {
			samples = append(samples, row)
		}
	}

	asker := current.People.Asker(action)
	answers := make([]bridge.Facts, len(samples))
	var asking sync.WaitGroup
	for i, row := range samples {
		asking.Go(func() { answers[i] = s.Bridge.Facts(ctx, asker, row) })
	}
	asking.Wait()

	facts := map[string]bridge.Facts{}
	for i, row := range samples {
		facts[row.Tool] = answers[i]
	}
	return facts
}

// Expand puts abridged rows of a view back in full.
func (s *Service) Expand(ctx context.Context, view *View, rows ...int) error {
	if err := s.Store.Expand(ctx, view.Action, rows); err != nil {
		return err
	}
	if view.sent != nil {
		view.sent = view.SentCalls()
	}
	return nil
}

// Action returns an action with every row, and the results of those that have run.
func (s *Service) Action(ctx context.Context, actor auth.Actor, id string) (*actions.Action, error) {
	const withResults = true
	return s.Store.Action(ctx, actor.Scope(), id, withResults)
}

// Export returns the newest revision of an action's Arrow file.
func (s *Service) Export(ctx context.Context, actor auth.Actor, id string) ([]byte, error) {
	return s.Store.Export(ctx, actor.Scope(), id)
}

// Results returns the results of the rows from first to last, by row, each cut to size bytes. A size of 0 means whole.
func (s *Service) Results(
	ctx context.Context, actor auth.Actor, actionID string, first, last, size int,
) (map[int][]byte, error) {
	return s.Store.Results(ctx, actor.Scope(), actionID, first, last, cmp.Or(size, wholeResult))
}

// Preview returns an action's own preview, with the link to its page.
func (s *Service) Preview(ctx context.Context, action *actions.Action) *actions.Preview {
	preview := action.Preview()
	preview.ReviewURL = api.ReviewURL(s.Settings.Address(ctx), action.ID)
	return preview
}
