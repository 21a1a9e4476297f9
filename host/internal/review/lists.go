package review

import (
	"cmp"
	"context"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/internal/auth"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// watchInterval is the least time between a watcher's looks, which bounds what it costs on a busy host.
const watchInterval = 400 * time.Millisecond

// List returns the actions that an actor may see, newest first.
func (s *Service) List(ctx context.Context, actor auth.Actor, filter store.Filter) ([]store.ActionSummary, error) {
	return s.Store.Actions(ctx, actor.Scope(), filter, nil)
}

// Inbox is [Service.List] with only the actions that the actor has a say on. The owner gets all.
func (s *Service) Inbox(ctx context.Context, actor auth.Actor, filter store.Filter) ([]store.ActionSummary, error) {
	if actor.IsOwner() {
		return s.List(ctx, actor, filter)
	}
	reviewer, err := actor.Reviewer()
	if isReviewer := err == nil; !isReviewer {
		return []store.ActionSummary{}, nil
	}

	mayDecide := map[string]bool{} // by caller
	// load is nil for an action that any reviewer of its caller may decide.
	sieve := func(summary store.ActionSummary, load func() (*actions.Action, error)) bool {
		if _, isKnown := mayDecide[summary.Caller]; !isKnown {
			caller := actions.Caller{Name: summary.Caller, Tenant: summary.Tenant}
			mayDecide[summary.Caller] = reviewer.MayDecide(caller) == nil
		}
		if !mayDecide[summary.Caller] || load == nil {
			return mayDecide[summary.Caller]
		}
		action, err := load()
		if err != nil {
			return true // its page says what is wrong
		}
		return hasSay(reviewer, action, filter.Status == store.Waiting)
	}
	return s.Store.Actions(ctx, actor.Scope(), filter, sieve)
}

// hasSay reports whether a reviewer is among those who decide any row of an action. With onlyWaiting, that row must
// still need the reviewer's vote, or its outcome must be unknown.
func hasSay(reviewer auth.Actor, action *actions.Action, onlyWaiting bool) bool {
	for i, state := range action.States {
		counts := !onlyWaiting || state.Status == actions.Unknown
		if counts && action.Eligible(i+1, reviewer.Name()) {
			return true
		}
	}
	// A reviewer whose vote was used by another identity is still needed, and the action's page tells them how to vote.
	return openRows(reviewer, action) != nil || sharedVote(reviewer, action) != ""
}

// Choices returns the reviewers whom the owner must choose among to decide an action, or with no id any action.
// It returns nil if there is nothing to choose, as when the actor has an identity or the action needs nobody.
func (s *Service) Choices(ctx context.Context, actor auth.Actor, id string) (names []string, _ error) {
	if id == "" {
		for _, reviewer := range actor.ReviewerChoices() {
			names = append(names, reviewer.Name())
		}
		return names, nil
	}
	action, err := s.Store.Outline(ctx, actor.Scope(), id, store.Brief)
	if err != nil {
		return nil, err
	}
	return choicesFor(actor, action), nil
}

func choicesFor(actor auth.Actor, action *actions.Action) (names []string) {
	const onlyWaiting = true
	for _, reviewer := range actor.ReviewerChoices() {
		if reviewer.MayDecide(action.Caller) == nil && hasSay(reviewer, action, onlyWaiting) {
			names = append(names, reviewer.Name())
		}
	}
	return names
}

// Watch returns a stamp that changes with a run and its actions, given the id of any of them. With no id, the stamp
// changes with the actions that are open. Watch waits until the stamp differs from seen, or ctx ends.
func (s *Service) Watch(ctx context.Context, actor auth.Actor, id, seen string) (string, error) {
	topic := cmp.Or(s.Store.RunOf(ctx, id), id, store.TopicInbox)
	for {
		changed := s.Store.Changes(topic)
		nextLook := time.After(watchInterval)
		stamp, err := s.Store.Stamp(ctx, actor.Scope(), id)
		if err != nil || stamp != seen || !s.Engine.Wait(ctx, changed) {
			return stamp, err
		}
		<-nextLook
	}
}
