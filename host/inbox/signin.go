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

const (
	signInsPerMinute = 60
	// flowSuffix names the cookie that a browser keeps while it is at the issuer. It has a secret, and then the page
	// to go on to.
	flowSuffix = "_flow"
)

var (
	ownPage  = regexp.MustCompile(`^/([\w-]+(/[\w-]+)*)?(\?[\w%&=+.~-]*)?$`)
	ofAction = regexp.MustCompile(`^/actions/(act_\w+)`)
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

func (v *visit) callback() string { return v.base() + root + "/callback" }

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

// localPage keeps a sign-in from leading anywhere but to one of these pages.
func localPage(page string) string {
	if ownPage.MatchString(page) {
		return page
	}
	return "/"
}

// signInPage does not use up a code, since a preview of the link would.
func (v *visit) signInPage() error {
	code, next := v.param("code"), localPage(v.param("next"))
	if v.isSignedIn && code == "" {
		return v.redirect(next)
	}
	return v.showSignIn(code, next, nil)
}

type signInForm struct {
	Code, Next string
	// Command is what the owner can run to get a link.
	Command string
	SignOn  bool
	// IsToConnect says that the visitor is on their way to sign in to an upstream server.
	IsToConnect bool
}

func (v *visit) showSignIn(code, next string, problem error) error {
	oidc := v.config().Serve.OIDC
	form := signInForm{
		Code:    code,
		Next:    next,
		Command: cmp.Or(v.opts.SignInCommand, "drawbridge review"),
		SignOn:  oidc != nil && oidc.ClientID != "",

		IsToConnect: strings.HasPrefix(next, "/connections"),
	}
	if match := ofAction.FindStringSubmatch(next); match != nil {
		form.Command += " " + match[1]
	}
	return v.show(page{Template: "signin", Title: "Sign in", problem: problem}, form)
}

// signIn takes a one-time code or a token.
func (v *visit) signIn() error {
	return v.enter(localPage(v.param("next")), func() (auth.Actor, error) {
		if code := v.r.PostFormValue("code"); code != "" {
			return v.host.Auth.Redeem(v.ctx, code)
		}
		actor, err := v.host.Auth.Authenticate(v.ctx, strings.TrimSpace(v.r.PostFormValue("token")))
		if errors.Is(err, auth.ErrUnknownToken) { // its message is for a program, which can set a header
			err = actions.Errorf(host.ErrUnauthenticated, "that is no token of this host's")
		}
		return actor, err
	})
}

// enter signs the browser in as whoever prove returns, and leads it to the page next.
func (v *visit) enter(next string, prove func() (auth.Actor, error)) error {
	address, _, _ := net.SplitHostPort(v.r.RemoteAddr)
	if !v.rates.Allow("address "+address, signInsPerMinute) {
		return actions.Errorf(api.ErrTooMany, "this address has tried to sign in too often; wait a minute")
	}
	actor, err := prove()
	if err != nil {
		return v.showSignIn("", next, err)
	}
	cookie, err := actor.SignIn(v.ctx)
	if err != nil {
		return v.showSignIn("", next, err)
	}
	if v.isSignedIn { // the new sign-in takes the place of the old
		if err := v.host.Auth.SignOut(v.ctx, v.cookie); err != nil {
			return err
		}
	}
	v.root = v.newRoot()
	v.setCookie("", v.root, cookie, v.config().Review.Session)
	return v.redirect(next)
}

func (v *visit) beginSignOn() error {
	address, secret, err := v.host.Auth.BeginSignOn(v.callback())
	if err != nil {
		return err
	}
	v.setCookie(flowSuffix, root, secret+localPage(v.param("next")), auth.LinkLife)
	http.Redirect(v.w, v.r, address, http.StatusSeeOther)
	return nil
}

func (v *visit) finishSignOn() error {
	var secret, next string
	if flow, err := v.r.Cookie(v.cookieName() + flowSuffix); err == nil {
		secret, next, _ = strings.Cut(flow.Value, "/")
	}
	v.removeCookie(flowSuffix, root)
	return v.enter(localPage("/"+next), func() (auth.Actor, error) {
		if v.param("error") != "" { // anyone can make such a link, so its text is not shown
			return auth.Actor{}, actions.Errorf(host.ErrUnauthenticated, "your identity provider did not sign you in")
		}
		return v.host.Auth.FinishSignOn(v.ctx, v.callback(), secret, v.param("state"), v.param("code"))
	})
}

func (v *visit) signOut() error {
	if err := v.host.Auth.SignOut(v.ctx, v.cookie); err != nil {
		return err
	}
	v.removeCookie("", v.root)
	return v.redirect("/sign-in")
}
