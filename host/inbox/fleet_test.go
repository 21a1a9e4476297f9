package inbox_test

import (
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/drawbridge/drawbridge/testdata/mock"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

// startFleet runs two hosts on a PostgreSQL of their own, behind a proxy that has TLS and gives each request to the
// host that did not get the last.
func startFleet(t *testing.T, provider *issuer) *fixture {
	if testing.Short() {
		t.Skip("-short leaves out the fleet")
	}
	var backends [2]*url.URL
	var requests atomic.Int64
	proxy := httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(backends[requests.Add(1)%2])
			r.SetXForwarded()
		},
		ErrorLog: log.New(io.Discard, "", 0), // a page that is left cancels its request for news
	})
	proxy.EnableHTTP2 = true
	proxy.Config.ErrorLog = log.New(io.Discard, "", 0)

	f := &fixture{T: t, upstream: mock.New(), url: "https://" + proxy.Listener.Addr().String()}
	path := filepath.Join(t.TempDir(), "drawbridge.yaml")
	f.check(os.WriteFile(path, fmt.Appendf(nil, `identities:
  agent: {roles: [operator]}
  admin: {roles: [reviewer, admin]}
servers:
  crm: {url: %q, trust_annotations: true, allow_addresses: [loopback]}
serve: {url: %q, oidc: %s}
state: %q`, f.upstream.Listen(t), f.url, provider.settings(), programs.StartPostgres(t).URL), 0o600))
	for i := range backends {
		var address string
		f.host, address = f.serve(path)
		backends[i], _ = url.Parse(address)
	}
	proxy.StartTLS()
	t.Cleanup(proxy.Close)
	return f
}

func TestThePagesOfAFleetBehindAProxy(t *testing.T) {
	provider := newIssuer(t)
	provider.idToken = claims{"sub": "private", "groups": nil}
	provider.otherAccount = claims{"sub": "ann"}
	f := startFleet(t, provider)

	b := f.browser()
	b.do(chromedp.Navigate(f.link("admin", "/")))
	b.see("Nothing needs you")
	first := f.pause("Tell a late customer", plan(1))
	b.see("Tell a late customer")
	b.click("#" + first.ID)
	b.see("The agent says")
	b.click(`button[value="approve all"]`)
	b.see("The run has completed: 1 succeeded")
	b.click("#open-1")
	f.contains(b.see("Receipt"), "by admin at", "1 attempt")
	for page, part := range map[string]string{
		"/runs":                "completed",
		"/runs/" + first.RunID: "send on crm",
		"/servers":             "mcp:crm:send",
		"/limits":              "cpu",
		"/audit":               "approved",
	} {
		b.open(page)
		b.see(part)
	}

	// While a reason is being typed, another tab signs on: first with the wrong account, and then with the right one.
	second := f.pause("Tell another", plan(2))
	b.do(chromedp.Navigate(second.ReviewURL))
	b.see("Approve all 2")
	b.press("r\r")
	b.see("Why? The script and the agent will see this")
	b.press("wrong customers")
	other := b.newTab()
	other.do(chromedp.Navigate(f.url + "/review/sign-in?another&next=/actions/" + second.ID))
	other.click("#sign-on")
	other.see("private has no role on this host")
	other.click("#another")
	other.see("Approve all 2")
	other.waitFor(ownName, "oidc:ann")

	b.bringToFront()
	b.see("This page's sign-in has ended or been replaced")
	b.click(`button[value="reject all"]`)
	f.contains(b.see("now signed in as oidc:ann"), "you were about to reject all rows, saying wrong customers")
	f.wantPending(second, 2)

	// The same person signs on once more, which leaves the first tab's form valid.
	other.bringToFront()
	other.do(chromedp.Navigate(f.url + "/review/sign-on?another&next=/runs"))
	other.arriveAt("/runs")
	b.bringToFront()
	b.click(`button[value="approve all"]`)
	b.see("Your approval is recorded")
	f.contains(b.see("The run has completed: 2 succeeded"), "Approved by oidc:ann")
	if writes := f.upstream.Writes(); len(writes) != 3 {
		t.Errorf("the server has had the writes %q", writes)
	}

	b.click(".who button:not(.keys)")
	b.see("Use another account")
}
