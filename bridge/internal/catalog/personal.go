package catalog

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/drawbridge/drawbridge/bridge/internal/redact"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// ErrAccounts says that the store failed to say who has signed in to a source. That is a fault of the host's.
var ErrAccounts = errors.New("the sign-ins cannot be read")

// For returns the source that a caller uses: that of their own account if they have one, and otherwise s.
func (s *Source) For(ctx context.Context, caller tool.Caller) (*Source, error) {
	if s.Accounts == nil {
		return s, nil
	}
	account, err := s.Accounts.Of(ctx, caller)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w for server %s: %w", ErrAccounts, s.Name, err)
	case account.ID == "":
		return s, nil
	}
	return s.personal.get(account, func() *Source { return s.openFor(caller, account) }), nil
}

// LacksAccount reports whether the source refuses every call until someone signs in.
func (s *Source) LacksAccount() bool {
	return s.Account.Expired || s.Accounts != nil && s.Account.ID == "" && s.Accounts.Required()
}

// openFor returns a source that acts as an account. The account is part of its destination, so an approval that was
// given for one account holds for no other.
func (s *Source) openFor(caller tool.Caller, account tool.Account) *Source {
	source, tokens := s.Accounts.Open(caller, account)
	settings := s.Settings
	settings.Owner = account.Holder
	settings.Account = account
	settings.Tokens = tokens
	settings.Destination += "\naccount " + account.ID
	settings.Redact = func(text []byte) []byte { return s.Redact(redact.New(tokens()).SecretsOnly().JSON(text)) }
	return NewSource(source, settings, s.Rules())
}

func (s *Source) touch() { s.usedAt.Store(new(time.Now())) }

// timeUntilIdle returns how much longer an account's source is to be kept.
func (s *Source) timeUntilIdle() time.Duration {
	if s.holds.Load() > 0 || s.feed.isLoading() {
		return s.IdleTimeout
	}
	return s.IdleTimeout - time.Since(*s.usedAt.Load())
}

// personalSources has a source for each holder who has lately used their account. The others cost nothing.
type personalSources struct {
	mu       sync.Mutex
	byHolder map[string]*personalSource
	stopped  bool
	stopping sync.WaitGroup
}

type personalSource struct {
	*Source
	idle *time.Timer
}

// get returns the source of an account, which open makes if there is none for that very sign-in.
func (p *personalSources) get(account tool.Account, open func() *Source) *Source {
	p.mu.Lock()
	defer p.mu.Unlock()
	if known := p.byHolder[account.Holder]; known != nil {
		if known.Account == account {
			known.touch()
			return known.Source
		}
		p.drop(known)
	}

	own := &personalSource{Source: open()}
	own.touch()
	if p.stopped {
		own.Stop() // it has started nothing
		return own.Source
	}
	own.idle = time.AfterFunc(own.IdleTimeout, func() { p.dropIfIdle(own) })
	if p.byHolder == nil {
		p.byHolder = map[string]*personalSource{}
	}
	p.byHolder[account.Holder] = own
	return own.Source
}

func (p *personalSources) dropIfIdle(own *personalSource) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byHolder[own.Account.Holder] != own {
		return
	}
	if wait := own.timeUntilIdle(); wait > 0 {
		own.idle.Reset(wait)
		return
	}
	p.drop(own)
}

// drop stops a source, once its calls have ended. The caller holds p.mu.
func (p *personalSources) drop(own *personalSource) {
	own.idle.Stop()
	delete(p.byHolder, own.Account.Holder)
	p.stopping.Go(own.Stop)
}

func (p *personalSources) setRules(rules tool.Rules) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, own := range p.byHolder {
		own.setOwnRules(rules)
	}
}

func (p *personalSources) stop() {
	p.mu.Lock()
	p.stopped = true
	for _, own := range p.byHolder {
		p.drop(own)
	}
	p.mu.Unlock()
	p.stopping.Wait()
}
