package inbox_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/httpserver"
	"github.com/drawbridge/drawbridge/host/inbox"
	"github.com/drawbridge/drawbridge/sandbox"
	"github.com/drawbridge/drawbridge/testdata/mock"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

var python = sync.OnceValues(func() (*sandbox.Sandbox, error) { return sandbox.Open(context.Background(), sandbox.Options{}) })

// A fixture is a serving host in front of the mock server, which it knows as "crm".
type fixture struct {
	*testing.T
	host     *host.Host
	upstream *mock.Server
	url      string
}

type failOnError struct{ *testing.T }

func (f failOnError) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "level=ERROR") {
		f.Error(string(line))
	}
	return len(line), nil
}

func start(t *testing.T, yaml string) *fixture { return startWith(t, "", yaml) }

// startWith also takes more lines for the identities.
func startWith(t *testing.T, identities, yaml string) *fixture {
	f := &fixture{T: t, upstream: mock.New()}
	path := filepath.Join(t.TempDir(), "drawbridge.yaml")
	f.check(os.WriteFile(path, fmt.Appendf(nil, `identities:
  agent: {roles: [operator], tenant: acme}
  lead: {roles: [reviewer], tenant: acme}
  peer: {roles: [reviewer], tenant: acme}
  admin: {roles: [reviewer, admin], tenant: acme}
  junior: {roles: [operator], tenant: acme, manager: peer}
  stranger: {roles: [reviewer, admin], tenant: zenith}
%s
servers:
  crm: {url: %q, trust_annotations: true, allow_addresses: [loopback]}
%s
state: %q`, identities, f.upstream.Listen(t), yaml, programs.State(t)), 0o600))
	f.host, f.url = f.serve(path)
	return f
}

// serve runs a host on a config until the test ends, and returns it with its address.
func (f *fixture) serve(path string) (*host.Host, string) {
	cfg, err := config.Load(path)
	f.check(err)
	interpreter, err := python()
	f.check(err)
	h, err := host.Open(f.Context(), cfg, host.Options{Sandbox: interpreter})
	f.check(err)
	server := httptest.NewServer(httpserver.New(h, httpserver.Options{Logger: slog.New(slog.NewTextHandler(failOnError{f.T}, nil))}))
	f.check(h.SetAddress(f.Context(), server.URL))
	var serving sync.WaitGroup
	serving.Go(func() { _ = h.Serve(f.Context()) })
	f.Cleanup(func() {
		serving.Wait()
		server.CloseClientConnections()
		server.Close()
		f.check(h.Close())
	})
	return h, server.URL
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) as(name string) *host.Session {
	f.Helper()
	s, err := f.host.As(name)
	f.check(err)
	return s
}

func (f *fixture) run(who, reason, code string) *host.Report {
	f.Helper()
	report, err := f.as(who).Run(f.Context(), host.Script{Code: code, Reason: reason})
	f.check(err)
	return report
}

func (f *fixture) pause(reason, code string) *actions.Preview {
	f.Helper()
	report := f.run("agent", reason, code)
	if report.Status != host.AwaitingApproval {
		f.Fatalf("the run is %s: %+v", report.Status, report.Error)
	}
	return report.Action
}

func (f *fixture) approve(a *actions.Preview) {
	f.Helper()
	_, err := f.as("lead").Decide(f.Context(), a.ID, actions.Decision{Approve: true, Digest: a.Digest})
	f.check(err)
}

func (f *fixture) link(who, page string) string {
	f.Helper()
	code, err := f.as(who).OneTimeCode(f.Context())
	f.check(err)
	return inbox.Link(f.url, code, page)
}

func (f *fixture) contains(text string, parts ...string) {
	f.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			f.Fatalf("%q is not in: %.6000s", part, text)
		}
	}
}

// A client keeps cookies, and runs no script.
type client struct {
	*fixture
	http *http.Client
	csrf string
	root string // that of its sign-in, as a browser's script would keep it
}

func (f *fixture) client() *client {
	jar, _ := cookiejar.New(nil)
	return &client{fixture: f, http: &http.Client{Jar: jar}, root: host.PagesPath}
}

// withToken signs in as a person of its own, which a link does not.
func (f *fixture) withToken(who string) *client {
	token, _, err := f.host.CreateToken(f.Context(), who, "", time.Hour)
	f.check(err)
	c := f.client()
	c.want(200, "Inbox", "POST /sign-in", url.Values{"token": {token}})
	return c
}

func (c *client) signedInBy(link string) *client {
	c.Helper()
	address, err := url.Parse(link)
	c.check(err)
	c.want(200, "Inbox", "POST /sign-in", address.Query())
	return c
}

func (c *client) do(request string, form url.Values, headers ...string) (*http.Response, string) {
	c.Helper()
	method, path, _ := strings.Cut(request, " ")
	if form != nil && !form.Has("csrf") {
		form.Set("csrf", c.csrf)
	}
	r, err := http.NewRequestWithContext(c.Context(), method, c.url+c.root+path, strings.NewReader(form.Encode()))
	c.check(err)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	response, err := c.http.Do(r)
	c.check(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	c.check(err)
	if match := regexp.MustCompile(`name="csrf" value="(\w+)"`).FindSubmatch(body); match != nil {
		c.csrf = string(match[1])
	}
	if match := regexp.MustCompile(`data-root="([^"]+)" data-signed-in`).FindSubmatch(body); match != nil {
		c.root = string(match[1])
	}
	return response, string(body)
}

func (c *client) want(status int, part, request string, form url.Values, headers ...string) string {
	c.Helper()
	response, body := c.do(request, form, headers...) //nolint:bodyclose // do has
	if response.StatusCode != status || !strings.Contains(body, part) {
		c.Fatalf("%s: %d, want %d with %q\n%.4000s", request, response.StatusCode, status, part, body)
	}
	return body
}

// A browser is a tab of headless Chromium.
type browser struct {
	*fixture
	ctx context.Context
}

func (f *fixture) browser() *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(programs.Path(f, "chromium")), chromedp.WindowSize(1360, 900), chromedp.WSURLReadTimeout(time.Minute),
		chromedp.IgnoreCertErrors, // those of httptest's servers
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, _ = chromedp.NewContext(ctx)
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	f.Cleanup(func() {
		_ = chromedp.Cancel(ctx)
		cancel()
		stop()
	})
	return &browser{f, ctx}
}

// newTab returns another tab, which is in front.
func (b *browser) newTab() *browser {
	ctx, cancel := chromedp.NewContext(b.ctx)
	b.Cleanup(cancel)
	return &browser{b.fixture, ctx}
}

func (b *browser) bringToFront() {
	b.Helper()
	_, err := chromedp.Call(b.ctx, page.BringToFront, cdp.Empty{})
	b.check(err)
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	b.check(chromedp.Do(b.ctx, steps...))
}

func (b *browser) eval(expression string) string {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	b.check(err)
	return value
}

// see waits until the page shows some text, and returns all that it shows.
func (b *browser) see(part string) string {
	b.Helper()
	return b.waitFor("document.body.innerText", part)
}

// arriveAt waits until a page whose address has some text has loaded.
func (b *browser) arriveAt(part string) {
	b.Helper()
	b.waitFor("location.href", part)
}

// waitFor returns the value of an expression, once the page has loaded and that value has some text.
func (b *browser) waitFor(expression, part string) (text string) {
	b.Helper()
	onceLoaded := `document.readyState === "complete" ? ` + expression + ` : ""`
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		text, _ = chromedp.Run(b.ctx, chromedp.Evaluate[string](onceLoaded)) // it fails between pages
		if strings.Contains(text, part) {
			return text
		}
	}
	b.Fatalf("the page never showed %q: %.3000s", part, text)
	return ""
}

// open goes to a page under the path of the browser's sign-in, if it has one.
func (b *browser) open(page string) {
	root := b.eval(`document.body?.dataset.root ?? "` + host.PagesPath + `"`)
	b.do(chromedp.Navigate(b.url + root + page))
}

// point returns the middle of the first match that can be seen, once a click would reach it.
func (b *browser) point(selector string) (x, y float64) {
	b.Helper()
	locate := fmt.Sprintf(`(() => {
		const e = [...document.querySelectorAll(%q)].find(e => e.checkVisibility())
		if (!e.closest(".bar")) e.scrollIntoView({block: "center"})
		const r = e.getBoundingClientRect()
		return e.getAnimations().length ? "" : (r.x + r.width/2) + " " + (r.y + r.height/2)
	})()`, selector)
	place := b.eval(locate)
	for ; place == ""; place = b.eval(locate) {
		time.Sleep(50 * time.Millisecond)
	}
	_, err := fmt.Sscan(place, &x, &y)
	b.check(err)
	return x, y
}

func (b *browser) click(selector string) {
	b.Helper()
	b.do(chromedp.MouseClickXY(b.point(selector)))
}

// path is the page's own, as open takes it.
func (b *browser) path() string {
	return b.eval("location.pathname.slice(document.body.dataset.root.length)")
}

func (b *browser) press(keys string) { b.do(chromedp.KeyEvent(keys)) }
