package inbox

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/internal/auth"
)

// While a tab is at the issuer, its browser keeps a cookie with a secret, and then the page to go on to. Each sign-on
// has a cookie of its own, so that several tabs can be there at once.

const (
	flowPrefix = "_flow_"
	// maxFlows bounds those cookies, since a browser sends them all with every request.
	maxFlows = 8
)

// flowSuffix names the cookie of the sign-on that has a state.
func flowSuffix(state string) string { return flowPrefix + actions.Digest([]byte(state))[:12] }

func (v *visit) callback() string { return v.base() + root + "/callback" }

// beginSignOn sends the browser to the issuer. With the parameter "another", the issuer asks which account to use.
func (v *visit) beginSignOn() error {
	next := localPage(v.param("next"))
	signOn, err := v.host.Auth.BeginSignOn(v.callback(), v.r.Form.Has("another"))
	if err != nil {
		return v.showSignIn(signInForm{Next: next}, err)
	}
	v.dropOldestFlows()
	v.setCookie(flowSuffix(signOn.State), root, signOn.Secret+next, auth.LinkLife)
	http.Redirect(v.w, v.r, signOn.URL, http.StatusSeeOther)
	return nil
}

// dropOldestFlows makes room for one more sign-on. A browser sends the oldest cookies first.
func (v *visit) dropOldestFlows() {
	name := v.cookieName()
	flows := slices.DeleteFunc(v.r.Cookies(), func(c *http.Cookie) bool {
		return !strings.HasPrefix(c.Name, name+flowPrefix)
	})
	for ; len(flows) >= maxFlows; flows = flows[1:] {
		v.removeCookie(strings.TrimPrefix(flows[0].Name, name), root)
	}
}

// takeFlow returns what the browser has kept of the sign-on that has a state, and has it forget that.
func (v *visit) takeFlow(state string) (secret, next string) {
	if flow, err := v.r.Cookie(v.cookieName() + flowSuffix(state)); err == nil {
		secret, next, _ = strings.Cut(flow.Value, "/")
		v.removeCookie(flowSuffix(state), root)
	}
	return secret, localPage("/" + next)
}

func (v *visit) finishSignOn() error {
	state := v.param("state")
	secret, next := v.takeFlow(state)
	actor, err := v.prove(func() (auth.Actor, error) {
		if code := v.param("error"); code != "" {
			return auth.Actor{}, v.issuerRefusal(code)
		}
		return v.host.Auth.FinishSignOn(v.ctx, v.callback(), secret, state, v.param("code"))
	})

	// A sign-in that another tab has just made is kept, so that the forms in that tab still work.
	if isNew := err == nil && (!v.isSignedIn || !actor.IsSameAs(v.actor)); isNew {
		err = v.enter(actor)
	}
	if err != nil {
		isRefusal := errors.Is(err, host.ErrDenied) || errors.Is(err, host.ErrUnauthenticated)
		return v.showSignIn(signInForm{Next: next, WasRefused: isRefusal && secret != ""}, err)
	}
	return v.redirect(next)
}

// issuerRefusal explains the error code that a browser has come back with. Anyone can make such a link, so none of its
// text is shown.
func (v *visit) issuerRefusal(code string) error {
	provider := "your identity provider"
	if oidc := v.config().Serve.OIDC; oidc != nil {
		provider = "the identity provider " + oidc.Issuer
	}
	if code == "server_error" || code == "temporarily_unavailable" {
		return actions.Errorf(actions.ErrUnavailable, "%s has a fault; try again in a moment", provider)
	}
	return actions.Errorf(host.ErrUnauthenticated, "%s did not sign you in", provider)
}
