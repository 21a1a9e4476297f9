package accounts

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/host/internal/oauth"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

const (
	// renewalTime bounds a request to a token endpoint. renewalLease is longer, so no other host can use a refresh
	// token while this one still may, or has yet to store the next.
	renewalTime  = 20 * time.Second
	renewalLease = 40 * time.Second
	// renewalPoll is how often a host looks whether another has finished a renewal.
	renewalPoll = 50 * time.Millisecond
	// maxRecent is how many of an account's tokens are remembered for redaction.
	maxRecent = 8
)

// tokens implements [web.Tokens] for one account on one host.
type tokens struct {
	keeper *Keeper
	// obtain returns a grant whose access token is fresh, and is not the one that was refused.
	obtain func(ctx context.Context, refused string) (oauth.Grant, error)

	mu      sync.Mutex
	current oauth.Grant
	refused string
	latest  []string
	// pending is the call of obtain that is under way, or nil.
	pending *pendingGrant
}

// A pendingGrant may be read once done is closed.
type pendingGrant struct {
	done  chan struct{}
	grant oauth.Grant
	err   error
}

func newTokens(k *Keeper, obtain func(context.Context, string) (oauth.Grant, error)) *tokens {
	return &tokens{keeper: k, obtain: obtain}
}

func (t *tokens) IsAtHand() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	// Before its first use, the token is the one that the store has.
	return t.current.IsFresh() || t.latest == nil
}

func (t *tokens) Refused(token string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current.Access == token {
		t.current.Access = ""
		t.refused = token
	}
}

// Get shares one renewal between concurrent callers. That goes on if ctx ends, since a rotated token must be stored.
func (t *tokens) Get(ctx context.Context) (string, error) {
	token, pending := t.freshOrPending()
	if pending == nil {
		return token, nil
	}
	select {
	case <-pending.done:
		return pending.grant.Access, pending.err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (t *tokens) freshOrPending() (string, *pendingGrant) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current.IsFresh() {
		return t.current.Access, nil
	}
	if t.pending == nil {
		pending, refused := &pendingGrant{done: make(chan struct{})}, t.refused
		t.pending = pending
		t.keeper.renewing.Go(func() { t.complete(pending, refused) })
	}
	return "", t.pending
}

func (t *tokens) complete(pending *pendingGrant, refused string) {
	defer close(pending.done)
	ctx, cancel := context.WithTimeout(context.Background(), renewalLease+renewalTime)
	defer cancel()
	pending.grant, pending.err = t.obtain(ctx, refused)

	t.mu.Lock()
	defer t.mu.Unlock()
	t.pending = nil
	if pending.err != nil {
		return
	}
	t.current = pending.grant
	t.latest = append(t.latest, pending.grant.Access, pending.grant.Refresh)
	if len(t.latest) > maxRecent { // the first pair stays, since a server may keep the token that a session began with
		t.latest = slices.Delete(t.latest, 2, 4)
	}
}

func (t *tokens) recent() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.latest)
}

// lacking returns the error for a token that only a person can get. Its message continues a sentence about the server.
func lacking(why any) error {
	return tool.Errorf(tool.SignInRequired, tool.NotSent, "needs a sign-in: %v", why)
}

// freshGrant returns the stored grant of a holder's account, which it first renews if need be. If another host is
// renewing it, it waits for that host's token.
func (s *Server) freshGrant(ctx context.Context, holder store.Holder, account, refused string) (oauth.Grant, error) {
	for {
		signIn, err := s.SignIn(ctx, holder)
		switch {
		case err != nil:
			return oauth.Grant{}, errors.New("its sign-in could not be read from the state")
		case signIn.Account != account || signIn.Expired:
			return oauth.Grant{}, lacking("the last one has ended")
		}
		var grant oauth.Grant
		if err := s.open(grantName(signIn), signIn.Sealed, &grant); err != nil {
			return oauth.Grant{}, lacking(err)
		}
		if grant.IsFresh() && grant.Access != refused {
			return grant, nil
		}

		// The time counts from before the lease does, so that a host which stalls here sends nothing late.
		deadline := time.Now().Add(renewalTime)
		began, err := s.Store.BeginRenewal(ctx, signIn, renewalLease)
		if err != nil {
			return oauth.Grant{}, errors.New("its token could not be renewed, since the state cannot be written")
		}
		if began {
			return s.renew(context.WithoutCancel(ctx), signIn, grant, deadline)
		}
		select {
		case <-time.After(renewalPoll):
		case <-ctx.Done():
			return oauth.Grant{}, errors.New("another host is still renewing its token")
		}
	}
}

// renew uses a refresh token, under the lease for that, and stores what comes of it.
func (s *Server) renew(ctx context.Context, signIn store.SignIn, old oauth.Grant, deadline time.Time) (oauth.Grant, error) {
	asking, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	renewed, renewErr := s.OAuth.Renew(asking, old)
	if renewErr == nil {
		sealed, err := s.seal(grantName(signIn), renewed)
		if err != nil {
			return oauth.Grant{}, lacking(errOtherKey)
		}
		signIn.Sealed = sealed
	}
	signIn.Expired = errors.Is(renewErr, oauth.ErrEnded)

	stored, err := s.Store.EndRenewal(ctx, signIn)
	switch {
	case signIn.Expired:
		return oauth.Grant{}, lacking(renewErr)
	case renewErr != nil:
		return oauth.Grant{}, renewErr
	case err != nil:
		return oauth.Grant{}, errors.New("its new token could not be stored")
	case !stored:
		s.retire(ctx, signIn, renewed)
		return oauth.Grant{}, errors.New("its sign-in changed while its token was being renewed")
	}
	return renewed, nil
}

// exchange trades a holder's stored JWT for a token, which is kept in memory alone.
func (s *Server) exchange(ctx context.Context, holder store.Holder) (oauth.Grant, error) {
	sealed, _, err := s.Store.SubjectToken(ctx, holder.Identity)
	switch {
	case err != nil:
		return oauth.Grant{}, errors.New("the caller's JWT could not be read from the state")
	case sealed == nil:
		return oauth.Grant{}, lacking("the caller's JWT has expired")
	}
	var jwt string
	if err := s.open(subjectName(holder.Identity), sealed, &jwt); err != nil {
		return oauth.Grant{}, err
	}
	grant, err := s.OAuth.Exchange(ctx, jwt)
	if errors.Is(err, oauth.ErrEnded) {
		return grant, lacking(err)
	}
	return grant, err
}
