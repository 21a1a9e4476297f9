package inbox

import (
	"bufio"
	"cmp"
	"html/template"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/internal/api"
	"github.com/drawbridge/drawbridge/host/internal/settings"
)

// A page is what the layout needs, around one template's Data.
type page struct {
	Template, Title, Section string
	// Watch, if set, is an address that answers when the page is out of date.
	Watch string
	// Done says what the request before this page has done.
	Done string
	// problem is why the request that led here was refused.
	problem error

	// [visit.show] fills in the rest.

	Data any
	// Problem is the message of problem.
	Problem string
	// Who is signed in. Oversees says that they see actions and runs, and Admin the owner's pages too.
	Who             string
	Oversees, Admin bool
	// Config is set for an admin while the config in force is not the one in its file.
	Config *settings.Status
	// Connects says that they may have upstream servers to sign in to.
	Connects bool
	CSRF     string
	// Assets is the version of the style sheet and the script.
	Assets string
	Form   url.Values
}

// templates are parsed on first use, which keeps that out of every command's start.
var templates = sync.OnceValue(func() map[string]*template.Template {
	layout := template.New("layout.html").Funcs(functions)
	shared := template.Must(layout.ParseFS(files, "templates/layout.html", "templates/parts.html"))
	all := map[string]*template.Template{}
	names, _ := fs.Glob(files, "templates/*.html") // the pattern is valid
	for _, name := range names {
		all[name] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return all
})

var assetsVersion = sync.OnceValue(func() string {
	style, _ := files.ReadFile("assets/style.css") // both are embedded
	script, _ := files.ReadFile("assets/pages.js")
	return actions.Digest(append(style, script...))[:12]
})

// show writes a page. It returns nil, so that a handler can end with it, and logs any failure.
func (v *visit) show(p page, data any) error {
	status := http.StatusOK
	if p.problem != nil {
		explainer := api.Explainer{Redact: v.host.Bridge.Redact, Log: v.opts.Logger.With("route", v.r.Pattern)}
		status, p.Problem = explainer.Explain(p.problem)
	}
	p.Data = data
	p.Form = v.r.Form
	p.Assets = assetsVersion()
	if v.isSignedIn {
		p.Who = cmp.Or(v.actor.Name(), "owner")
		p.Oversees = v.actor.Oversees()
		p.Connects = v.host.Connections.AreOffered(v.actor)
		p.Admin = v.actor.Administers()
		p.CSRF = v.csrf()
		p.Config = v.refusedConfig()
	}

	own := template.Must(templates()["templates/"+p.Template+".html"].Clone()) // the original is never executed
	own.Funcs(template.FuncMap{"root": func() string { return v.root }})
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	out := bufio.NewWriterSize(v.w, 32<<10)
	if err := cmp.Or(own.Execute(out, p), out.Flush()); err != nil && v.ctx.Err() == nil {
		v.opts.Logger.Error("a page was cut short", "route", v.r.Pattern, "error", err)
	}
	return nil
}

// refusedConfig tells an admin of an edit that was refused. The reason may name any tenant's things.
func (v *visit) refusedConfig() *settings.Status {
	status := v.host.Settings.Status()
	if status.Refusal == "" || !v.actor.Administers() {
		return nil
	}
	if !v.actor.SeesWholeHost() {
		status.Refusal = "Its owner can see why."
	}
	return &status
}

func (v *visit) fail(err error) {
	_ = v.show(page{Template: "problem", Title: "That did not work", problem: err}, nil)
}

// With returns the page's own address with some parameters set, or removed if empty. It starts again at the top
// of a list.
func (p page) With(pairs ...string) string {
	query := url.Values{}
	if p.Problem == "" { // otherwise the form is that of a POST
		query = maps.Clone(p.Form)
	}
	for _, name := range []string{"did", "from", "before"} {
		query.Del(name)
	}
	for i := 0; i < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return strings.Join(values, "") == "" })
	return "?" + query.Encode()
}
