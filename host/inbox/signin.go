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
)

const signInsPerMinute = 60

var (
	ownPage    = regexp.MustCompile(`^/([\w-]+(/[\w-]+)*)?(\?[\w%&=+.~-]*)?$`)
	actionPage = regexp.MustCompile(`^/actions/(act_\w+)`)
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
	cfg := v.host.Config()
	return "drawbridge_" + actions.Digest([]byte(cmp.Or(cfg.Serve.URL, cfg.State)))[:12]
}

func (v *visit) base() string {
	if v.r.TLS != nil {
		return cmp.Or(v.host.Config().Serve.URL, "https://"+v.r.Host)
	}
	return cmp.Or(v.host.Config().Serve.URL, "http://"+v.r.Host)
}

// setCookie removes one if life is negative.
func (v *visit) setCookie(suffix, path, value string, life time.Duration) {
	http.SetCookie(v.w, &http.Cookie{Name: v.cookieName() + suffix, Value: value, Path: path + "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, Secure: v.hasTLS(), SameSite: http.SameSiteLaxMode})
}

// local keeps a sign-in from leading anywhere but to one of these pages.
func local(page string) string {
	if ownPage.MatchString(page) {
		return page
	}
	return "/"
}

// signInPage does not use up a code, since a preview of the link would.
func (v *visit) signInPage() error {
	if v.Session != nil && v.param("code") == "" {
		return v.redirect(local(v.param("next")))
	}
	return v.showSignIn(v.param("code"), local(v.param("next")), nil)
}

func (v *visit) showSignIn(code, next string, problem error) error {
	oidc, command := v.host.Config().Serve.OIDC, cmp.Or(v.opts.SignInCommand, "drawbridge review")
	if match := actionPage.FindStringSubmatch(next); match != nil {
		command += " " + match[1]
	}
	return v.show(page{Template: "signin", Title: "Sign in", problem: problem}, struct {
		Code, Next, Command string
		SignOn              bool
	}{code, next, command, oidc != nil && oidc.ClientID != ""})
}

func (v *visit) signIn() error {
	return v.enter(local(v.param("next")), func() (*host.Session, error) {
		if code := v.r.PostFormValue("code"); code != "" {
			return v.host.Redeem(v.ctx, code)
		}
		session, err := v.host.Authenticate(v.ctx, strings.TrimSpace(v.r.PostFormValue("token")))
		if errors.Is(err, host.ErrUnknownToken) { // its message is for a program, which can set a header
			err = actions.Errorf(host.ErrUnauthenticated, "that is no token of this host's")
		}
		return session, err
	})
}

func (v *visit) enter(next string, prove func() (*host.Session, error)) error {
	if address, _, _ := net.SplitHostPort(v.r.RemoteAddr); !v.rates.Allow("address "+address, signInsPerMinute) {
		return actions.Errorf(errTooMany, "this address has tried to sign in too often; wait a minute")
	}
	session, err := prove()
	var cookie string
	if err == nil {
		cookie, err = session.SignIn(v.ctx)
	}
	if err != nil {
		return v.showSignIn("", next, err)
	}
	if v.Session != nil { // the new sign-in takes its place
		if err := v.host.SignOut(v.ctx, v.cookie); err != nil {
			return err
		}
	}
	v.root = v.newRoot()
	v.setCookie("", v.root, cookie, v.host.Config().Review.Session)
	return v.redirect(next)
}

func (v *visit) beginSignOn() error {
	address, secret, err := v.host.BeginSignOn(v.base() + root + "/callback")
	if err == nil {
		v.setCookie("_flow", root, secret+local(v.param("next")), host.LinkLife)
		http.Redirect(v.w, v.r, address, http.StatusSeeOther)
	}
	return err
}

func (v *visit) finishSignOn() error {
	var secret, next string
	if flow, err := v.r.Cookie(v.cookieName() + "_flow"); err == nil {
		secret, next, _ = strings.Cut(flow.Value, "/")
	}
	v.setCookie("_flow", root, "", -time.Hour)
	return v.enter(local("/"+next), func() (*host.Session, error) {
		if v.param("error") != "" { // anyone can make such a link, so its text is not shown
			return nil, actions.Errorf(host.ErrUnauthenticated, "your identity provider did not sign you in")
		}
		return v.host.FinishSignOn(v.ctx, v.base()+root+"/callback", secret, v.param("state"), v.param("code"))
	})
}

func (v *visit) signOut() error {
	if err := v.host.SignOut(v.ctx, v.cookie); err != nil {
		return err
	}
	v.setCookie("", v.root, "", -time.Hour)
	return v.redirect("/sign-in")
}
