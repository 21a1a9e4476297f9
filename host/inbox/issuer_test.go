package inbox_test

import (
	"bufio"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

func TestSigningInWithARealIssuer(t *testing.T) {
	cmd := exec.Command("node", filepath.Join(programs.Peers(t), "issuer.js"))
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		in.Close()
		_ = cmd.Wait()
	})
	lines := bufio.NewScanner(out)
	until := func(prefix string) string {
		for lines.Scan() {
			if strings.HasPrefix(lines.Text(), prefix) {
				return lines.Text()
			}
		}
		t.Fatal("the issuer never printed", prefix)
		return ""
	}
	issuer := until("http")
	f := start(t, fmt.Sprintf(`serve: {oidc: {issuer: %q, audience: api, client_id: pages, allow_addresses: [loopback],
  roles: {staff: [operator, reviewer]}}}`, issuer))
	fmt.Fprintln(in, f.url)
	until("ready")

	agent := clientcredentials.Config{
		ClientID: "agent", ClientSecret: "agent", TokenURL: issuer + "/token", EndpointParams: url.Values{"resource": {f.url + "/mcp"}},
	}
	token, err := agent.Token(t.Context())
	f.check(err)
	ann, err := f.host.Authenticate(t.Context(), token.AccessToken)
	f.check(err)
	report, err := ann.Run(t.Context(), host.Script{Code: plan(1)})
	f.check(err)

	signIn := func(id string) *browser {
		b := f.browser()
		b.do(chromedp.Navigate(report.Action.ReviewURL))
		b.see("Sign in with your organisation")
		b.click("a.primary")
		b.see("Sign-in")
		b.click("input[name=login]")
		b.press(id + "\tany password\r")
		b.see("Authorize")
		b.click("button[type=submit]")
		b.see("1 × send on crm")
		return b
	}
	signIn("00u-ann").see("oidc:00u-ann asked for this action as oidc:ann@acme.example, so someone else must decide it")
	bo := signIn("00u-bo")
	bo.click(`button[value="approve all"]`)
	f.contains(bo.see("has completed"), "Approved by oidc:00u-bo")
}
