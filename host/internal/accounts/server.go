package accounts

import (
	"context"
	"encoding/hex"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/bridge/web"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/api"
	"github.com/drawbridge/drawbridge/host/internal/oauth"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// A Server is one of the config's sources that people can sign in to. It implements [tool.Accounts].
type Server struct {
	*Keeper
	Name  string
	OAuth oauth.Server
	// IsRequired says that the owner has written oauth for it, so that nobody may use it without an account.
	IsRequired bool
	// NewSource returns the source that makes its requests with a client.
	NewSource func(*web.Client) tool.Source
}

// IsShared reports whether the owner signs in once for all.
func (s *Server) IsShared() bool { return s.OAuth.Settings.Shared }

// IsExchanged reports whether tokens come in exchange for callers' JWTs, so that nobody signs in.
func (s *Server) IsExchanged() bool { return s.OAuth.Settings.Exchange }

// HolderOf returns whose sign-in a caller's calls use.
func (s *Server) HolderOf(caller tool.Caller) store.Holder {
	if s.IsShared() {
		return store.Holder{Server: s.Name}
	}
	return store.Holder{Server: s.Name, Tenant: caller.Tenant, Identity: caller.Name}
}

// binding stands for all in the config that says where tokens go. A sign-in counts only while that is the same.
func (s *Server) binding() string {
	o := s.OAuth.Settings
	return actions.Digest(fmt.Appendf(nil, "%q",
		[]string{s.OAuth.URL, o.Issuer, o.AuthorizationURL, o.TokenURL, o.ClientID, o.Resource, o.Audience}))
}

// SignIn returns a holder's sign-in to the server as it is configured now, or the zero SignIn.
func (s *Server) SignIn(ctx context.Context, holder store.Holder) (store.SignIn, error) {
	signIn, err := s.Store.SignIn(ctx, holder)
	if err != nil || signIn.Binding != s.binding() {
		return store.SignIn{}, err
	}
	return signIn, nil
}

// Required implements [tool.Accounts].
func (s *Server) Required() bool { return s.IsRequired }

// Of implements [tool.Accounts].
func (s *Server) Of(ctx context.Context, caller tool.Caller) (tool.Account, error) {
	holder := s.HolderOf(caller)
	switch {
	case caller.Name == "" && !s.IsShared():
		return tool.Account{}, nil
	case s.IsExchanged():
		return s.exchangedAccount(ctx, holder)
	}
	if inDemand, err := s.isInDemand(ctx); !inDemand {
		return tool.Account{}, err
	}
	signIn, err := s.SignIn(ctx, holder)
	if signIn.ID == "" {
		return tool.Account{}, err
	}
	return tool.Account{
		Holder:  fmt.Sprintf("%q", holder),
		SignIn:  signIn.ID,
		ID:      signIn.Account,
		Name:    signIn.AccountName,
		Expired: signIn.Expired,
	}, nil
}

// exchangedAccount returns the caller's own, for as long as its latest JWT lasts.
func (s *Server) exchangedAccount(ctx context.Context, holder store.Holder) (tool.Account, error) {
	jwt, _, err := s.Store.SubjectToken(ctx, holder.Identity)
	if jwt == nil {
		return tool.Account{}, err
	}
	return tool.Account{
		Holder: fmt.Sprintf("%q", holder),
		ID:     holder.Identity,
		Name:   strings.TrimPrefix(holder.Identity, config.OIDCPrefix),
	}, nil
}

// A demand is what a host knows of whether anyone signs in to a server. Most servers with a URL alone need no sign-in,
// and their calls are spared a query.
type demand struct {
	isKnown atomic.Bool
	// deniedAt is when the store last said that nobody has signed in.
	deniedAt atomic.Pointer[time.Time]
}

// maxDenial is how long the first sign-in to a server that has never asked for one may go unnoticed by another host.
const maxDenial = time.Second

func (s *Server) demand() *demand {
	known, _ := s.demands.LoadOrStore(s.Name, &demand{})
	return known.(*demand)
}

func (s *Server) isInDemand(ctx context.Context) (bool, error) {
	d := s.demand()
	if s.IsRequired || d.isKnown.Load() {
		return true, nil
	}
	if denied := d.deniedAt.Load(); denied != nil && time.Since(*denied) < maxDenial {
		return false, nil
	}
	asked := time.Now()
	has, err := s.Store.HasSignIns(ctx, s.Name)
	switch {
	case has:
		d.isKnown.Store(true)
	case err == nil:
		d.deniedAt.Store(&asked)
	}
	return has, err
}

// Anonymous returns the source for those who have not signed in.
func (s *Server) Anonymous() tool.Source {
	return s.NewSource(s.OAuth.Client.ForSignIn(nil, s.challengeNoter(store.Holder{Server: s.Name})))
}

// Open implements [tool.Accounts].
func (s *Server) Open(caller tool.Caller, account tool.Account) (tool.Source, func() []string) {
	holder := s.HolderOf(caller)
	t := newTokens(s.Keeper, func(ctx context.Context, refused string) (oauth.Grant, error) {
		if s.IsExchanged() {
			return s.exchange(ctx, holder)
		}
		return s.freshGrant(ctx, holder, account.ID, refused)
	})
	return s.NewSource(s.OAuth.Client.ForSignIn(t, s.challengeNoter(holder))), t.recent
}

// Advice implements [tool.Accounts].
func (s *Server) Advice(ctx context.Context, caller tool.Caller) string {
	if s.IsExchanged() {
		return "That server takes only callers who come with a JWT of this host's issuer, while that JWT lasts"
	}
	query := url.Values{"server": {s.Name}}
	who, command := "the host's owner", "drawbridge login "+shellWord(s.Name)
	switch {
	case s.IsShared():
	case caller.Name == "": // the owner, who has several identities to choose from
		return fmt.Sprintf("Each identity signs in for itself, as with `%s --as IDENTITY`", command)
	default:
		query.Set("for", caller.Name)
		who = "the user"
		command += " --as " + shellWord(caller.Name)
	}
	address := s.Address(ctx)
	if address == "" {
		return fmt.Sprintf("Ask %s to sign in with `%s`, and wait until they have", who, command)
	}
	link := address + api.PagesPath + "/connections?" + query.Encode()
	if caller.Credential != "" { // a remote caller's user has no terminal on the host
		return fmt.Sprintf("Ask %s to sign in at %s and wait until they have", who, link)
	}
	return fmt.Sprintf("Ask %s to sign in at %s or with `%s`, and wait until they have", who, link, command)
}

var plainWord = regexp.MustCompile(`^[\w.:@][\w.:@-]*$`)

func shellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

var plainSegment = regexp.MustCompile(`^[\w-]+$`)

// Segment is how the server is named in a page's path.
func (s *Server) Segment() string {
	if plainSegment.MatchString(s.Name) {
		return s.Name
	}
	return "x-" + hex.EncodeToString([]byte(s.Name))
}

// CallbackPath is where a browser comes back to from a server's authorization server. Each server has its own, so
// that one cannot have a code that was meant for another sent to its token endpoint.
func CallbackPath(segment string) string {
	return api.PagesPath + "/connections/" + segment + "/callback"
}

// DocumentPath is that of the client metadata document which names a server's callback.
func DocumentPath(segment string) string {
	return api.PagesPath + "/connections/" + segment + "/client.json"
}
