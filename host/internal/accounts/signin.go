package accounts

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/bridge/web"
	"github.com/drawbridge/drawbridge/host/internal/oauth"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// FlowLife is how long a person has to sign in.
const FlowLife = 10 * time.Minute

const (
	discoveryTime  = 30 * time.Second
	retireTime     = 5 * time.Second
	maxAccountName = 200
)

// ErrNoFlow says that a browser has come back with an answer that is to no sign-in of its own.
var ErrNoFlow = actions.Errorf(actions.ErrInvalid,
	"this sign-in took too long, has been used, or began somewhere else; begin it again")

// A flow is a sign-in that has begun.
type flow struct {
	oauth.Flow
	Binding string `json:"binding"`
	// Witness is the digest of what only the one who began it has.
	Witness string `json:"witness"`
}

// Begin returns the page at which a person signs in for a holder. Their browser then comes back to the server's
// callback under base. witness is a secret of whoever begins, such as a browser's cookie, which Finish needs again.
func (s *Server) Begin(ctx context.Context, holder store.Holder, base, witness string) (page string, _ error) {
	request := oauth.Request{
		Redirect: base + CallbackPath(s.Segment()),
		State:    rand.Text(),
		Known:    s.challenge(ctx, store.Holder{Server: s.Name}),
	}
	if strings.HasPrefix(base, "https:") {
		request.Document = base + DocumentPath(s.Segment())
	}
	none := &web.Challenge{}
	_, present := s.presentGrant(ctx, holder) // whose scopes the next must not lose
	request.MoreScopes = oauth.Union(
		cmp.Or(request.Known, none).Scopes, cmp.Or(s.challenge(ctx, holder), none).Scopes, present.Scopes)

	asking, cancel := context.WithTimeout(ctx, discoveryTime)
	defer cancel()
	page, begun, err := s.OAuth.Begin(asking, request)
	if err != nil {
		return "", s.failure(err)
	}
	sealed, err := s.seal(flowName(holder), flow{Flow: begun, Binding: s.binding(), Witness: actions.Digest([]byte(witness))})
	if err != nil {
		return "", err
	}
	return page, s.Store.BeginFlow(ctx, holder, actions.Digest([]byte(request.State)), FlowLife, sealed)
}

// presentGrant returns a holder's sign-in and its grant. Both are zero if there is none that can be read.
func (s *Server) presentGrant(ctx context.Context, holder store.Holder) (store.SignIn, oauth.Grant) {
	var grant oauth.Grant
	signIn, err := s.SignIn(ctx, holder)
	if err != nil || signIn.ID == "" || s.open(grantName(signIn), signIn.Sealed, &grant) != nil {
		return store.SignIn{}, oauth.Grant{}
	}
	return signIn, grant
}

func (s *Server) failure(cause error) error {
	return actions.Errorf(actions.ErrConflict, "there was no sign-in to %s: %v", s.Name, cause)
}

// Finish takes the query that a browser came back with, and stores the sign-in, with an audit record from record.
// The holder and the witness must be those that began it.
func (s *Server) Finish(
	ctx context.Context, holder store.Holder, witness string, answer url.Values, record func(account string) audit.Record,
) (store.SignIn, error) {
	beganBy, sealed, err := s.Store.TakeFlow(ctx, actions.Digest([]byte(answer.Get("state"))))
	if err != nil {
		return store.SignIn{}, err
	}
	var f flow
	isOwn := sealed != nil && beganBy == holder && s.open(flowName(holder), sealed, &f) == nil
	if !isOwn || f.Witness != actions.Digest([]byte(witness)) || f.Binding != s.binding() {
		return store.SignIn{}, ErrNoFlow
	}
	grant, person, err := s.OAuth.Finish(ctx, f.Flow, answer)
	if err != nil {
		return store.SignIn{}, s.failure(err)
	}

	signIn := store.SignIn{Holder: holder, ID: store.NewID("sgn"), Binding: f.Binding, CreatedAt: time.Now().UTC()}
	// If the server does not say whose account it is, each sign-in counts as one to another account.
	signIn.Account = actions.Digest([]byte(cmp.Or(person.ID, signIn.ID)))
	signIn.AccountName = s.accountName(signIn, person)
	if signIn.Sealed, err = s.seal(grantName(signIn), grant); err != nil {
		return store.SignIn{}, err
	}
	s.demand().isKnown.Store(true)
	ctx = context.WithoutCancel(ctx)
	replaced, replacedGrant := s.presentGrant(ctx, holder)
	if err := s.Store.SetSignIn(ctx, signIn, record(signIn.AccountName)); err != nil {
		return store.SignIn{}, err
	}
	if replaced.ID != "" && !replaced.Expired {
		s.retire(ctx, replaced, replacedGrant)
	}
	return signIn, nil
}

// retire revokes the tokens of a sign-in that is no longer stored. It leaves them if the present sign-in may have the
// same client and account, since some servers would revoke its tokens too.
func (s *Server) retire(ctx context.Context, old store.SignIn, oldGrant oauth.Grant) {
	present, grant := s.presentGrant(ctx, old.Holder)
	isOtherAccount := isAccountKnown(old) && isAccountKnown(present) && old.Account != present.Account
	if grant.Client.ID == oldGrant.Client.ID && !isOtherAccount {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, retireTime)
	defer cancel()
	_ = s.OAuth.Revoke(ctx, oldGrant) // nobody has the tokens any more
}

func isAccountKnown(signIn store.SignIn) bool {
	return signIn.Account != actions.Digest([]byte(signIn.ID))
}

func (s *Server) accountName(signIn store.SignIn, person oauth.Person) string {
	name := strings.ReplaceAll(actions.Clip(person.Name, maxAccountName), "\x00", "\ufffd")
	if name == "" {
		name = fmt.Sprintf("the account that %s signed in to at %s UTC",
			cmp.Or(signIn.Identity, "the owner"), signIn.CreatedAt.Format(time.DateTime))
	}
	if s.IsShared() {
		name += " (shared)"
	}
	return name
}

// SignOut removes a holder's sign-in, and has its tokens revoked. unrevoked is why they may still be valid, or nil.
func (s *Server) SignOut(ctx context.Context, holder store.Holder, record audit.Record) (unrevoked, err error) {
	signIn, err := s.Store.TakeSignIn(ctx, holder, record)
	switch {
	case err != nil:
		return nil, err
	case signIn.ID == "":
		return nil, actions.Errorf(store.ErrNotFound, "%s has not signed in to %s", cmp.Or(holder.Identity, "the owner"), s.Name)
	case signIn.Binding != s.binding():
		return errors.New("its address or client has changed in the config since"), nil
	}
	var grant oauth.Grant
	if err := s.open(grantName(signIn), signIn.Sealed, &grant); err != nil {
		return err, nil
	}
	return s.OAuth.Revoke(context.WithoutCancel(ctx), grant), nil
}
