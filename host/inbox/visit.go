package inbox

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/api"
	"github.com/drawbridge/drawbridge/host/internal/auth"
)

const (
	// watchTime is how long a page's request for news is held.
	watchTime = 25 * time.Second
	// maxPublicForm bounds what anyone who is not signed in can make the host hold.
	maxPublicForm = 64 << 10
)

// A visit is one request.
type visit struct {
	*pages
	w   http.ResponseWriter
	r   *http.Request
	ctx context.Context
	// root is where the pages are for this browser.
	root string

	cookie string
	// actor can be used only if isSignedIn, which always holds unless the route is for anyone.
	actor      auth.Actor
	isSignedIn bool
}

// serve is the one way to a page.
func (v *visit) serve(route route) error {
	if new(http.CrossOriginProtection).Check(v.r) != nil {
		return actions.Errorf(host.ErrDenied, "this request came from another site")
	}
	signInErr := v.identify()
	if signInErr != nil {
		v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxPublicForm)
	}
	if err := v.r.ParseForm(); err != nil {
		return cmp.Or(signInErr, actions.Errorf(host.ErrInvalid, "the form cannot be read: %v", err))
	}
	if route.access == anyone {
		return route.serve(v)
	}

	isForm := v.r.Method == http.MethodPost
	isSignedOut := errors.Is(signInErr, host.ErrUnauthenticated)
	switch {
	case isSignedOut && isForm:
		return v.refuseSignedOutForm(route, signInErr)
	case isSignedOut:
		wanted := url.URL{Path: v.ownPath(), RawQuery: v.r.URL.Query().Encode()}
		return v.redirect(signInAddress(wanted.RequestURI()))
	case signInErr != nil:
		return signInErr
	}

	if v.r.URL.Path == root+"/" && !v.actor.Oversees() {
		return v.redirect("/connections")
	}
	if err := v.countRequest(); err != nil {
		return err
	}
	if isForm && !v.hasOwnForm() {
		return v.refuseOthersForm(route)
	}
	if err := v.checkAccess(route.access); err != nil {
		return err
	}
	return route.serve(v)
}

// identify finds who the browser is signed in as. Without TLS, a cookie counts only on a keyed path.
func (v *visit) identify() error {
	isKeyed := v.root != root
	if cookie, err := v.r.Cookie(v.cookieName()); err == nil && (v.hasTLS() || isKeyed) {
		v.cookie = cookie.Value
	}
	actor, err := v.host.Auth.Browser(v.ctx, v.cookie)
	if err != nil {
		return err
	}
	v.actor = actor
	v.isSignedIn = true
	return nil
}

// countRequest is for a browser that is signed in.
func (v *visit) countRequest() error {
	perMinute := v.config().Serve.RequestsPerMinute
	if !v.rates.Allow("identity "+v.actor.Name(), perMinute) {
		return actions.Errorf(api.ErrTooMany,
			"you have reached the requests_per_minute limit (%d); wait a few seconds", perMinute)
	}
	return nil
}

// checkAccess is for a browser that is signed in.
func (v *visit) checkAccess(needed access) error {
	switch {
	case needed == reviewers && !v.actor.Oversees():
		return actions.Errorf(host.ErrDenied, "this page is for reviewers and admins")
	case needed == admins && !v.actor.Administers():
		return actions.Errorf(host.ErrDenied, "this page is for admins")
	}
	return nil
}

// csrf returns the token that this sign-in's forms carry.
func (v *visit) csrf() string { return actions.Digest([]byte("csrf" + v.cookie)) }

func (v *visit) hasOwnForm() bool {
	return subtle.ConstantTimeCompare([]byte(v.r.PostFormValue("csrf")), []byte(v.csrf())) == 1
}

func (v *visit) config() *config.Config { return &v.host.Settings.Current().Config }

func (v *visit) param(name string) string { return strings.TrimSpace(v.r.Form.Get(name)) }

func (v *visit) redirect(page string) error {
	http.Redirect(v.w, v.r, v.root+page, http.StatusSeeOther)
	return nil
}

func (v *visit) asset() error {
	v.w.Header().Set("Cache-Control", "max-age=31536000, immutable") // each page names the version
	http.ServeFileFS(v.w, v.r, files, "assets/"+v.r.PathValue("name"))
	return nil
}

// watch answers once what a page shows has changed, or after a while.
func (v *visit) watch() error {
	ctx, cancel := context.WithTimeout(v.ctx, watchTime)
	defer cancel()
	seen := v.param("seen")
	stamp, err := v.host.Reviews.Watch(ctx, v.actor, v.param("id"), seen)
	if err != nil {
		return err
	}
	if stamp == seen {
		v.w.WriteHeader(http.StatusNoContent)
	}
	return nil
}

// watchAddress returns where a page asks for news of a run or an action, or with no id of the inbox. It must be called
// before the page reads what it shows, so that no change falls between the two.
func (v *visit) watchAddress(id string) (string, error) {
	stamp, err := v.host.Reviews.Watch(v.ctx, v.actor, id, "")
	return v.root + "/watch?" + url.Values{"id": {id}, "seen": {stamp}}.Encode(), err
}
