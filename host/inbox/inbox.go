// Package inbox serves the pages on which people review actions and owners watch a host.
// They are rendered on the server, and load nothing from anywhere else.
package inbox

import (
	"cmp"
	"context"
	"crypto/subtle"
	"embed"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/host"
)

//go:embed templates assets
var files embed.FS

const (
	root = host.PagesPath
	// watchTime is how long a page's request for news is held.
	watchTime = 25 * time.Second
	// maxPublicForm bounds what anyone who is not signed in can make the host hold.
	maxPublicForm = 64 << 10

	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

var errTooMany = errors.New("too many requests")

// Options configure [New].
type Options struct {
	Logger *slog.Logger
	// SignInCommand, if set, is shown to anyone who is not signed in, in place of "drawbridge review".
	SignInCommand string
}

type pages struct {
	host  *host.Host
	opts  Options
	rates bridge.Rates
}

// A visit is one request. Its Session is nil on a public page, unless the browser is signed in.
type visit struct {
	*host.Session
	*pages
	w      http.ResponseWriter
	r      *http.Request
	ctx    context.Context
	cookie string
	// root is where the pages are for this browser.
	root string
}

type access int

const (
	anyone access = iota
	signedIn
	admins
)

type route struct {
	pattern string
	access  access
	serve   func(*visit) error
}

var routes = []route{
	{"GET /assets/{name}", anyone, (*visit).asset},
	{"GET /sign-in", anyone, (*visit).signInPage},
	{"POST /sign-in", anyone, (*visit).signIn},
	{"GET /sign-on", anyone, (*visit).beginSignOn},
	{"GET /callback", anyone, (*visit).finishSignOn},
	{"POST /sign-out", signedIn, (*visit).signOut},
	{"GET /watch", signedIn, (*visit).watch},

	{"GET /{$}", signedIn, (*visit).inbox},
	{"GET /actions/{id}", signedIn, (*visit).action},
	{"POST /actions/{id}", signedIn, (*visit).decide},
	{"GET /actions/{id}/rows/{row}", signedIn, (*visit).row},
	{"POST /actions/{id}/rows/{row}", signedIn, (*visit).changeRow},
	{"GET /actions/{id}/arrow", signedIn, (*visit).exportArrow},
	{"GET /actions/{id}/csv", signedIn, (*visit).exportCSV},

	{"GET /runs", signedIn, (*visit).runs},
	{"GET /runs/{id}", signedIn, (*visit).run},
	{"POST /runs/{id}", signedIn, (*visit).cancel},
	{"GET /audit", signedIn, (*visit).audit},
	{"GET /servers", admins, (*visit).servers},
	{"POST /servers", admins, (*visit).accept},
	{"GET /limits", admins, (*visit).limits},

	{"/", anyone, func(*visit) error { return actions.Errorf(host.ErrNotFound, "there is no such page") }},
}

// New returns the handler of every path under [host.PagesPath]. Whoever mounts it must check the Host header, and bound the body.
func New(h *host.Host, opts Options) http.Handler {
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	p, mux := &pages{host: h, opts: opts}, http.NewServeMux()
	for _, route := range routes {
		mux.HandleFunc(strings.Replace(route.pattern, "/", root+"/", 1), func(w http.ResponseWriter, r *http.Request) {
			for name, value := range map[string]string{"Content-Security-Policy": contentPolicy, "Cache-Control": "no-store", "X-Content-Type-Options": "nosniff",
				"Referrer-Policy": "same-origin", "Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Resource-Policy": "same-origin"} {
				w.Header().Set(name, value)
			}
			v := &visit{pages: p, w: w, r: r, ctx: r.Context(), root: rootOf(r)}
			if err := v.guarded(route); err != nil {
				v.fail(err)
			}
		})
	}
	return withoutKeys(mux)
}

// guarded is the one way to a page.
func (v *visit) guarded(route route) (err error) {
	if new(http.CrossOriginProtection).Check(v.r) != nil {
		return actions.Errorf(host.ErrDenied, "this request came from another site")
	}
	if cookie, err := v.r.Cookie(v.cookieName()); err == nil && (v.hasTLS() || v.root != root) {
		v.cookie = cookie.Value
	}
	if v.Session, err = v.host.Browser(v.ctx, v.cookie); err != nil {
		v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxPublicForm)
	}
	if formErr := v.r.ParseForm(); formErr != nil {
		return cmp.Or(err, actions.Errorf(host.ErrInvalid, "the form cannot be read: %v", formErr))
	}
	switch perMinute := v.host.Config().Serve.RequestsPerMinute; {
	case route.access == anyone:
	case errors.Is(err, host.ErrUnauthenticated) && v.r.Method != http.MethodPost:
		return v.redirect("/sign-in?" + url.Values{"next": {strings.TrimPrefix(v.r.URL.RequestURI(), root)}}.Encode())
	case err != nil:
		return err
	case !v.rates.Allow("identity "+v.Name(), perMinute):
		return actions.Errorf(errTooMany, "you have reached the requests_per_minute limit (%d); wait a few seconds", perMinute)
	case v.r.Method == http.MethodPost && subtle.ConstantTimeCompare([]byte(v.r.PostFormValue("csrf")), []byte(v.csrf())) == 0:
		return actions.Errorf(host.ErrDenied, "this form is from another sign-in; go back, reload the page and try again")
	case route.access == admins && !v.Administers():
		return actions.Errorf(host.ErrDenied, "this page is for admins")
	}
	return route.serve(v)
}

func (v *visit) csrf() string { return actions.Digest([]byte("csrf" + v.cookie)) }

func (v *visit) param(name string) string { return strings.TrimSpace(v.r.Form.Get(name)) }

func (v *visit) redirect(page string) error {
	http.Redirect(v.w, v.r, v.root+page, http.StatusSeeOther)
	return nil
}

// explain is the one place where errors become statuses.
func (v *visit) explain(err error) (status int, message string) {
	for kind, status := range map[error]int{
		host.ErrInvalid: http.StatusBadRequest, host.ErrUnauthenticated: http.StatusUnauthorized, host.ErrDenied: http.StatusForbidden, host.ErrNotFound: http.StatusNotFound,
		host.ErrConflict: http.StatusConflict, actions.ErrDamaged: http.StatusConflict, errTooMany: http.StatusTooManyRequests, host.ErrUnavailable: http.StatusServiceUnavailable,
	} {
		if errors.Is(err, kind) {
			return status, v.host.Redact(err.Error())
		}
	}
	if errors.Is(err, context.Canceled) { // the visitor has left, or the server is stopping
		return http.StatusServiceUnavailable, "the request was cancelled"
	}
	v.opts.Logger.Error("a page failed", "route", v.r.Pattern, "error", v.host.Redact(err.Error()))
	return http.StatusInternalServerError, "the host has failed; its log says why"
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
	stamp, err := v.Watch(ctx, v.param("id"), v.param("seen"))
	if err == nil && stamp == v.param("seen") {
		v.w.WriteHeader(http.StatusNoContent)
	}
	return err
}

// watching must be called before a page reads what it shows.
func (v *visit) watching(id string) (address string, err error) {
	stamp, err := v.Watch(v.ctx, id, "")
	return v.root + "/watch?" + url.Values{"id": {id}, "seen": {stamp}}.Encode(), err
}
