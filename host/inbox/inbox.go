// Package inbox serves the pages on which people review actions and owners watch a host.
// They are rendered on the server, work without their script, and load nothing from anywhere else.
//
// Every request passes the checks in visit.go before its page. Others' words become HTML only through the function
// text. A form names the digest and the rows that its page showed, so a page that is out of date decides nothing.
// The handler is safe for concurrent use, and each visit belongs to one goroutine.
package inbox

import (
	"cmp"
	"embed"
	"log/slog"
	"net/http"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/internal/parts"
)

//go:embed templates assets
var files embed.FS

const root = host.PagesPath

// Options configure [New].
type Options struct {
	Logger *slog.Logger
	// SignInCommand, if set, is shown to anyone who is not signed in, in place of "drawbridge review".
	SignInCommand string
}

// pages is what all visits share.
type pages struct {
	host  *parts.Parts
	opts  Options
	rates bridge.Rates
}

// An access is who may use a route.
type access int

const (
	anyone access = iota
	// signedIn includes the identities that only run scripts, and reviewers includes admins and the owner.
	signedIn
	reviewers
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

	{"GET /connections", signedIn, (*visit).connections},
	{"POST /connections", signedIn, (*visit).changeConnection},
	{"GET /connections/{server}/callback", signedIn, (*visit).finishConnection},
	{"GET /connections/{server}/client.json", anyone, (*visit).clientDocument},

	{"GET /watch", reviewers, (*visit).watch},
	{"GET /{$}", reviewers, (*visit).inbox},
	{"GET /actions/{id}", reviewers, (*visit).action},
	{"POST /actions/{id}", reviewers, (*visit).decide},
	{"GET /actions/{id}/rows/{row}", reviewers, (*visit).row},
	{"POST /actions/{id}/rows/{row}", reviewers, (*visit).changeRow},
	{"GET /actions/{id}/arrow", reviewers, (*visit).exportArrow},
	{"GET /actions/{id}/csv", reviewers, (*visit).exportCSV},

	{"GET /runs", reviewers, (*visit).runs},
	{"GET /runs/{id}", reviewers, (*visit).run},
	{"POST /runs/{id}", reviewers, (*visit).cancel},
	{"GET /runs/{id}/images/{index}", reviewers, (*visit).image},
	{"GET /audit", reviewers, (*visit).audit},
	{"GET /servers", admins, (*visit).servers},
	{"POST /servers", admins, (*visit).accept},
	{"GET /servers/news", admins, (*visit).watchServers},
	{"GET /limits", admins, (*visit).limits},

	{"/", anyone, func(*visit) error { return actions.Errorf(host.ErrNotFound, "there is no such page") }},
}

var securityHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
		"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	"Cache-Control":                "no-store",
	"X-Content-Type-Options":       "nosniff",
	"Referrer-Policy":              "same-origin",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
}

// New returns the handler of every path under [host.PagesPath]. Whoever mounts it must check the Host header, and
// bound the body.
func New(h *host.Host, opts Options) http.Handler {
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	p := &pages{host: h.Parts(), opts: opts}
	mux := http.NewServeMux()
	for _, route := range routes {
		mux.HandleFunc(strings.Replace(route.pattern, "/", root+"/", 1), p.handler(route))
	}
	return withoutKeys(mux)
}

func (p *pages) handler(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for name, value := range securityHeaders {
			w.Header().Set(name, value)
		}
		v := &visit{pages: p, w: w, r: r, ctx: r.Context(), root: rootOf(r)}
		if err := v.serve(route); err != nil {
			v.fail(err)
		}
	}
}
