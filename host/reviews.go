package host

import (
	"context"

	"github.com/drawbridge/drawbridge/actions"
)

// Actions lists actions, newest first.
func (s *Session) Actions(ctx context.Context, filter Filter) ([]ActionSummary, error) {
	return s.parts.Reviews.List(ctx, s.actor, filter)
}

// Action returns an action with every row, and the results of those that have run.
func (s *Session) Action(ctx context.Context, id string) (*actions.Action, error) {
	return s.parts.Reviews.Action(ctx, s.actor, id)
}

// Review returns an action for a person to decide, with its effects, marks and warnings. It asks the servers about
// the action's tools.
func (s *Session) Review(ctx context.Context, id string) (*Review, error) {
	return s.parts.Reviews.WholeView(ctx, s.actor, id)
}

// Preview returns an action's own preview, with the link to its page.
func (s *Session) Preview(ctx context.Context, action *actions.Action) *actions.Preview {
	return s.parts.Reviews.Preview(ctx, action)
}

// Export returns the newest revision of an action's Arrow file. Its SHA-256 is the action's digest.
func (s *Session) Export(ctx context.Context, id string) ([]byte, error) {
	return s.parts.Reviews.Export(ctx, s.actor, id)
}

// Decide approves, skips or rejects rows, and sends nothing. Once no row is pending, the run is ready for
// [Host.Serve] or [Session.Resume].
func (s *Session) Decide(ctx context.Context, id string, d actions.Decision) (*actions.Action, error) {
	return s.parts.Reviews.Decide(ctx, s.actor, id, d)
}

// Edit checks a row's new arguments as it would a script's, and stores a new revision. The row stays pending.
func (s *Session) Edit(ctx context.Context, id string, edit Edit) (*actions.Action, error) {
	return s.parts.Reviews.Edit(ctx, s.actor, id, edit)
}

// Settle records what really became of a row whose outcome is unknown. The script then goes on with that.
func (s *Session) Settle(ctx context.Context, id string, settlement actions.Settlement) (*actions.Action, error) {
	return s.parts.Reviews.Settle(ctx, s.actor, id, settlement)
}

// Prompts reports whether the owner lets the session's client ask for decisions. A remote one never may.
func (s *Session) Prompts() bool { return s.parts.Reviews.MayPrompt(s.actor) }

// Prompt returns a prompt for one of the session's own actions, which takes the place of any earlier one.
// It returns nil if prompts are off, or if the owner has no row of that action to decide.
func (s *Session) Prompt(ctx context.Context, actionID string) (*Prompt, error) {
	return s.parts.Reviews.Prompt(ctx, s.actor, actionID)
}

// Answer uses up a prompt's ticket. Given a decision, it approves or rejects the rows that the prompt showed.
func (s *Session) Answer(ctx context.Context, ticket string, d *actions.Decision) error {
	return s.parts.Reviews.Answer(ctx, s.actor, ticket, d)
}
