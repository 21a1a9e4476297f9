package review

import (
	"context"
	"crypto/rand"
	"maps"
	"sync"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/internal/auth"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// PromptLife is how long a prompt can be answered.
const PromptLife = 15 * time.Minute

// A Prompt asks the person at an agent's own client to decide rows.
type Prompt struct {
	// Ticket stands for this action, digest and rows, on this host, once.
	Ticket string
	*View
}

// MayPrompt reports whether the owner lets an agent's client ask for decisions. A remote one never may.
func (s *Service) MayPrompt(agent auth.Actor) bool {
	s.Settings.ReloadIfEdited()
	return !agent.IsRemote() && s.Settings.Current().Review.Elicitation
}

// atKeyboard returns who answers a prompt: the owner, who started the agent's client.
func (s *Service) atKeyboard() auth.Actor { return s.Auth.Owner().Via("elicitation") }

// Prompt returns a prompt for one of an agent's own actions, which takes the place of any earlier one.
// It returns nil if prompts are off, or if the owner has no row of that action to decide.
func (s *Service) Prompt(ctx context.Context, agent auth.Actor, actionID string) (*Prompt, error) {
	if !s.MayPrompt(agent) {
		return nil, nil
	}
	view, err := s.View(ctx, s.atKeyboard(), actionID, store.Whole)
	if err != nil {
		return nil, err
	}
	if view.Caller.Name != agent.Name() || view.Mine == nil {
		return nil, nil
	}
	text := s.tickets.add(ticket{
		agent:     agent.Name(),
		actionID:  actionID,
		digest:    view.Digest,
		rows:      view.Mine,
		expiresAt: time.Now().Add(PromptLife),
	})
	return &Prompt{Ticket: text, View: view}, nil
}

// Answer uses up a prompt's ticket. Given a decision, it approves or rejects the rows that the prompt showed,
// whichever rows the decision names.
func (s *Service) Answer(ctx context.Context, agent auth.Actor, text string, answer *actions.Decision) error {
	t := s.tickets.take(text)
	if !s.MayPrompt(agent) || t.agent != agent.Name() || t.hasExpired() {
		return actions.Errorf(actions.ErrDenied, "that answer is to no open prompt, so nothing was decided")
	}
	if answer == nil {
		return nil
	}
	decision := actions.Decision{Approve: answer.Approve, Reason: answer.Reason, Digest: t.digest, Rows: t.rows}
	_, err := s.Decide(ctx, s.atKeyboard(), t.actionID, decision)
	return err
}

// A ticket is what a prompt showed. The zero ticket has expired.
type ticket struct {
	agent, actionID, digest string
	rows                    actions.RowSet
	expiresAt               time.Time
}

func (t ticket) hasExpired() bool { return time.Now().After(t.expiresAt) }

// tickets has those of the open prompts, at most one for each action.
type tickets struct {
	mu     sync.Mutex
	byText map[string]ticket
}

func (ts *tickets) add(t ticket) (text string) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.byText == nil {
		ts.byText = map[string]ticket{}
	}
	maps.DeleteFunc(ts.byText, func(_ string, old ticket) bool { return old.actionID == t.actionID || old.hasExpired() })
	text = rand.Text()
	ts.byText[text] = t
	return text
}

func (ts *tickets) take(text string) ticket {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t := ts.byText[text]
	delete(ts.byText, text)
	return t
}
