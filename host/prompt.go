package host

import (
	"context"
	"crypto/rand"
	"maps"
	"sync"
	"time"

	"github.com/drawbridge/drawbridge/actions"
)

// PromptLife is how long a prompt can be answered.
const PromptLife = 15 * time.Minute

// A Prompt asks the person at an agent's own client to decide rows.
type Prompt struct {
	// Ticket stands for this action, digest and rows, on this host, once.
	Ticket string
	*Review
}

type ticket struct {
	agent, actionID, digest string
	rows                    actions.RowSet
	expires                 time.Time
}

type prompts struct {
	mu      sync.Mutex
	tickets map[string]ticket
}

// Prompts reports whether the owner lets the session's client ask for decisions. A remote one never may.
func (s *Session) Prompts() bool { return s.credential == "" && s.host.now().Review.Elicitation }

// atKeyboard is the owner, who started the agent's client.
func (s *Session) atKeyboard() *Session { return &Session{host: s.host, via: "elicitation"} }

// Prompt returns one for an action of the session's own, or nil if the owner has no row of it to decide, or prompts are off.
// It takes the place of any earlier one for that action.
func (s *Session) Prompt(ctx context.Context, actionID string) (*Prompt, error) {
	if !s.Prompts() {
		return nil, nil
	}
	review, err := s.atKeyboard().Review(ctx, actionID)
	if err != nil || review.Caller.Name != s.name || review.Mine == nil {
		return nil, err
	}
	p, text := &s.host.prompts, rand.Text()
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.tickets, func(_ string, t ticket) bool { return t.actionID == actionID || time.Now().After(t.expires) })
	if p.tickets == nil {
		p.tickets = map[string]ticket{}
	}
	p.tickets[text] = ticket{s.name, actionID, review.Digest, review.Mine, time.Now().Add(PromptLife)}
	return &Prompt{text, review}, nil
}

// Answer uses up a prompt's ticket. With a decision, it approves or rejects the rows that the prompt was for, whichever that names.
func (s *Session) Answer(ctx context.Context, text string, d *actions.Decision) error {
	p := &s.host.prompts
	p.mu.Lock()
	t := p.tickets[text]
	delete(p.tickets, text)
	p.mu.Unlock()
	s.host.reloadIfEdited()
	switch {
	case !s.Prompts() || t.agent != s.name || time.Now().After(t.expires):
		return actions.Errorf(ErrDenied, "that answer is to no open prompt, so nothing was decided")
	case d == nil:
		return nil
	}
	_, err := s.atKeyboard().Decide(ctx, t.actionID, actions.Decision{Approve: d.Approve, Reason: d.Reason, Digest: t.digest, Rows: t.rows})
	return err
}
