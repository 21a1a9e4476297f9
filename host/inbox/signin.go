package inbox

import (
	"cmp"
	"errors"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/internal/api"
	"github.com/drawbridge/drawbridge/host/internal/auth"
)

const signInsPerMinute = 60

var (
	ownPage       = regexp.MustCompile(`^/([\w-]+(/[\w-]+)*)?(\?[\w%&=+.~-]*)?$`)
	notToReturnTo = regexp.MustCompile(`^/(sign-in|sign-on|sign-out|callback|watch)\b`)
	ofAction      = regexp.MustCompile(`^/actions/(act_\w+)`)
)

// Link returns the address that signs a browser in with a one-time code, and then shows a page such as "/".
func Link(address, code, page string) string {
	query := url.Values{"code": {code}}
	if page != "/" {
		query.Set("next", page)
	}
	return address + root + "/sign-in?" + query.Encode()
}

// cookieName differs between states, since a browser gives one address's cookies to all its ports.
func (v *visit) cookieName() string {
	cfg := v.config()
	return "drawbridge_" + actions.Digest([]byte(cmp.Or(cfg.Serve.URL, cfg.State)))[:12]
}

func (v *visit) base() string { return api.BaseURL(v.config().Serve.URL, v.r) }

func (v *visit) setCookie(suffix, path, value string, life time.Duration) {
	http.SetCookie(v.w, &http.Cookie{
		Name:     v.cookieName() + suffix,
		Value:    value,
		Path:     path + "/",
		MaxAge:   int(life.Seconds()),
		HttpOnly: true,
		Secure:   v.hasTLS(),
		SameSite: http.SameSiteLaxMode,
	})
}

func (v *visit) removeCookie(suffix, path string) { v.setCookie(suffix, path, "", -time.Hour) }

// localPage keeps a sign-in from leading anywhere but to one of these pages, and from leading to another sign-in.
func localPage(page string) string {
	if ownPage.MatchString(page) && !notToReturnTo.MatchString(page) {
		return page
	}
	return "/"
}

// nextPage returns where a sign-in is to lead: the page that the request names, or else the one of ours that linked
// to it.
func (v *visit) nextPage() string {
	referrer, isOurs := strings.CutPrefix(v.r.Referer(), v.base()+v.root)
	if isOurs && !v.r.Form.Has("next") {
		return localPage(referrer)
	}
	return localPage(v.param("next"))
}

// signInAddress returns the page that signs a browser in, and then leads it to next.
func signInAddress(next string) string { return "/sign-in?" + url.Values{"next": {next}}.Encode() }

// signInPage does not use up a code, since a preview of the link would. With the parameter "another", it is shown even
// to a browser that is signed in.
func (v *visit) signInPage() error {
	form := signInForm{Code: v.param("code"), Next: v.nextPage(), Follow: "/sign-in?" + v.r.Form.Encode()}
	if form.Code == "" {
		if v.isSignedIn && !v.r.Form.Has("another") {
			return v.redirect(form.Next)
		}
		return v.showSignIn(form, nil)
	}

	problem := v.host.Auth.CheckCode(v.ctx, form.Code)
	if errors.Is(problem, host.ErrUnauthenticated) {
		form.Code = ""
	}
	return v.showSignIn(form, problem)
}

type signInForm struct {
	Code, Next string
	// Follow, if set, is the address of this very form. The page's script asks for it under the path of the browser's
	// sign-in, if that is another path.
	Follow string
	// IsDraftKept says that a decision which the visitor was making will be on the next page. Typed is any text of
	// theirs that could not be kept.
	IsDraftKept bool
	Typed       []string
	// WasRefused says that the issuer has vouched for an account which cannot be used here.
	WasRefused bool

	// [visit.showSignIn] fills in the rest.

	// Await, if set, is an address that redirects once the browser has signed in by another tab.
	Await string
	// Command is what the owner can run to get a link.
	Command string
	SignOn  bool
	// IsToConnect says that the visitor is on their way to sign in to an upstream server.
	IsToConnect bool
}

func (v *visit) showSignIn(form signInForm, problem error) error {
	oidc := v.config().Serve.OIDC
	form.SignOn = oidc != nil && oidc.ClientID != ""
	form.Command = v.signInCommand(form.Next)
	form.IsToConnect = strings.HasPrefix(form.Next, "/connections")
	if !v.isSignedIn && form.Code == "" && form.Typed == nil {
		form.Await = signInAddress(form.Next)
	}
	return v.show(page{Template: "signin", Title: "Sign in", problem: problem}, form)
}

// signInCommand returns what the owner can run to open a page signed in.
func (v *visit) signInCommand(page string) string {
	command := cmp.Or(v.opts.SignInCommand, "drawbridge review")
	if match := ofAction.FindStringSubmatch(page); match != nil {
		return command + " " + match[1]
	}
	return command
}

// signIn takes a one-time code or a token.
func (v *visit) signIn() error {
	form := signInForm{Next: localPage(v.param("next"))}
	actor, err := v.prove(func() (auth.Actor, error) {
		if code := v.r.PostFormValue("code"); code != "" {
			return v.host.Auth.Redeem(v.ctx, code)
		}
		return v.host.Auth.Authenticate(v.ctx, strings.TrimSpace(v.r.PostFormValue("token")))
	})
	if errors.Is(err, auth.ErrUnknownToken) { // its message is for a program, which can set a header
		err = actions.Errorf(host.ErrUnauthenticated, "that is no token of this host's")
	}
	if err == nil {
		err = v.enter(actor)
	}
	if err != nil {
		return v.showSignIn(form, err)
	}
	return v.redirect(form.Next)
}

// prove checks a credential, unless the browser's address has tried too many.
func (v *visit) prove(check func() (auth.Actor, error)) (auth.Actor, error) {
	if !v.countAttempt() {
		return auth.Actor{}, actions.Errorf(api.ErrTooMany, "this address has tried to sign in too often; wait a minute")
	}
	return check()
}

// countAttempt reports whether the browser's address may have more work done without being signed in.
func (v *visit) countAttempt() bool {
	address, _, _ := net.SplitHostPort(v.r.RemoteAddr)
	return v.rates.Allow("address "+address, signInsPerMinute)
}

// enter signs the browser in as an actor, in place of any sign-in that it has.
func (v *visit) enter(actor auth.Actor) error {
	cookie, err := actor.SignIn(v.ctx)
	if err != nil {
		return err
	}
	if v.isSignedIn {
		if err := v.actor.SignOut(v.ctx, v.cookie); err != nil {
			return err
		}
	}
	v.root = v.newRoot()
	v.setCookie("", v.root, cookie, v.config().Review.Session)
	return nil
}

func (v *visit) signOut() error {
	if err := v.actor.SignOut(v.ctx, v.cookie); err != nil {
		return err
	}
	v.removeCookie("", v.root)
	v.dropDraft()
	return v.redirect(signInAddress("/"))
}
