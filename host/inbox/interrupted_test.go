package inbox_test

import (
	"crypto/rand"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/drawbridge/drawbridge/host"
)

const ownName = `document.querySelector(".who")?.innerText ?? ""`

func TestADecisionOutlastsItsSignIn(t *testing.T) {
	f := start(t, "")
	b, action := f.browser(), f.pause("", plan(3))
	page := "/actions/" + action.ID
	usedLink := f.link("lead", page)
	b.do(chromedp.Navigate(usedLink))
	b.see("Approve all 3")
	b.do(chromedp.Navigate(usedLink))
	b.see("This link has been used")
	b.click("#continue")
	b.see("Approve all 3")

	b.press("jjxr\r")
	b.see("Why? The script and the agent will see this")
	b.press("<b>not ours</b>")
	_, err := f.host.SignOut(t.Context(), "lead")
	f.check(err)
	b.click(`button[value="reject row"]`)
	b.see("Nothing was done, because you are not signed in")

	// The link opens in a tab of its own, and the first tab follows it.
	other := b.newTab()
	other.do(chromedp.Navigate(f.link("peer", page)))
	for _, tab := range []*browser{other, b} {
		tab.bringToFront()
		f.contains(tab.see("you were about to reject row 2, saying <b>not ours</b>"), "Decide again below, as peer")
	}
	f.wantPending(action, 3)

	other.bringToFront()
	other.see("Reject 1 selected")
	other.press("r\r")
	other.click(`button[value="reject row"]`)
	text := other.see("Your rejection is recorded")
	f.contains(text, "Rejected by peer", "row 2 <b>not ours</b>")
	if strings.Contains(text, "you were about to") {
		t.Error("the draft is still shown")
	}

	other.do(chromedp.Navigate(f.link("admin", page)))
	other.see("It takes the place of your sign-in as peer")
	other.click("button.primary")
	other.waitFor(ownName, "admin")
	b.waitFor(ownName, "admin")
	b.see("Approve all 2")
}

func TestWhatWasTypedIsKeptWithoutTheScript(t *testing.T) {
	f := start(t, "")
	action, c := f.pause("", plan(1)), f.withToken("lead")
	page := "/actions/" + action.ID
	rejection := func(reason string) url.Values {
		return url.Values{"do": {"reject all"}, "all": {"1"}, "digest": {action.Digest}, "reason": {reason}}
	}
	edit := func() url.Values {
		return url.Values{"do": {"edit"}, "digest": {action.Digest}, "arguments": {`{"to": "typed by hand"}`}}
	}

	stale := rejection("not today")
	stale.Set("csrf", "that of an earlier sign-in")
	f.contains(c.want(403, "now signed in as lead", "POST "+page, stale), ">not today</textarea>")
	stale = edit()
	stale.Set("csrf", "that of an earlier sign-in")
	f.contains(c.want(403, "now signed in as lead", "POST "+page+"/rows/1", stale), "typed by hand")

	f.check(f.host.SignOutAll(t.Context()))
	var noise strings.Builder // which is too long for a cookie, even when it is compressed
	for range 300 {
		noise.WriteString(rand.Text())
	}
	f.contains(c.want(401, "Copy what you typed", "POST "+page, rejection(noise.String())), noise.String())
	f.contains(c.want(401, "Copy what you typed", "POST "+page+"/rows/1", edit()), "typed by hand")
	c.want(401, `name="next" value="`+page+`"`, "POST "+page, rejection("zu früh"))

	token, _, err := f.host.CreateToken(t.Context(), "peer", "", time.Hour)
	f.check(err)
	c.want(200, ">zu früh</textarea>", "POST /sign-in", url.Values{"token": {token}, "next": {page}})
	f.wantPending(action, 1)
}

func TestAPageThatIsRefusedLeadsToAnotherSignInAndBack(t *testing.T) {
	f := start(t, "")
	page, c := "/actions/"+f.pause("", plan(1)).ID, f.withToken("stranger")
	c.want(404, "Sign in as someone else", "GET "+page, nil)
	c.want(200, `name="next" value="`+page+`"`, "GET /sign-in?another", nil, "Referer", f.url+c.root+page)
	c.want(200, `name="next" value="/"`, "GET /sign-in?another", nil, "Referer", "https://chat.example"+page)

	f.client().signedInBy(f.link("", "/")).want(200, "which asks who you are", "GET "+page, nil)
}

func TestEverySignOutIsAudited(t *testing.T) {
	f := start(t, "")
	f.withToken("lead").want(200, "Sign in to review", "POST /sign-out", url.Values{})
	f.withToken("peer").signedInBy(f.link("admin", "/"))
	_, err := f.host.SignOut(t.Context(), "admin")
	f.check(err)

	records, err := f.as("lead").Audit(t.Context(), host.Filter{Event: "credential"})
	f.check(err)
	var told []string
	for _, record := range records {
		told = append(told, record.Actor+" "+record.Outcome+" "+record.Reason)
	}
	f.contains(strings.Join(told, "\n"),
		"lead signed_out a browser", "peer signed_out a browser", "revoked every browser's sign-in as admin")
}
