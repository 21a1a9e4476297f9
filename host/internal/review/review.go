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
	"sync"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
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
	// Tools has the facts of each tool, as far as they could be had.
	Tools map[string]bridge.Facts
}

// View returns an action for a person to decide, without its rows' results. With [store.Outline], the heavy rows of a
// large action are abridged, and [Service.Expand] must put a row back in full before it is shown.
func (s *Service) View(ctx context.Context, actor auth.Actor, id string, detail store.Detail) (*View, error) {
	reviewer, barred := actor.Reviewer()
	action, err := s.Store.Outline(ctx, actor.Scope(), id, detail)
	if err != nil {
		return nil, err
	}
	view := &View{Action: action, Tools: s.facts(ctx, action), Barred: barred}
	if barred != nil {
		return view, nil
	}
	view.Reviewer = reviewer.Name()
	view.Barred = reviewer.MayDecide(action.Caller)
	if view.Barred == nil {
		view.Mine = openRows(reviewer, action)
	}
	return view, nil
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

	ctx, cancel := context.WithTimeout(ctx, factsTime)
	defer cancel()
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
	return s.Store.Expand(ctx, view.Action, rows)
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
