package inbox_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/animation"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
)

func (f *fixture) wantPending(action *actions.Preview, want int) {
	f.Helper()
	now, err := f.as("").Action(f.Context(), action.ID)
	f.check(err)
	if got := len(now.RowsWith(actions.Pending)); got != want {
		f.Fatalf("%d rows are pending, want %d", got, want)
	}
}

func (b *browser) tap(x, y float64) {
	b.Helper()
	for _, event := range []input.DispatchTouchEventParams{
		{Type: "touchStart", TouchPoints: []*input.TouchPoint{{X: x, Y: y}}},
		{Type: "touchEnd", TouchPoints: []*input.TouchPoint{}},
	} {
		_, err := chromedp.Call(b.ctx, input.DispatchTouchEvent, event)
		b.check(err)
	}
}

// holdAnimations stops the clock of each page's animations, so that "just after it appears" does not depend on how
// fast the test runs.
func (b *browser) holdAnimations(rate float64) {
	b.Helper()
	_, err := chromedp.Call(b.ctx, animation.SetPlaybackRate, animation.SetPlaybackRateParams{PlaybackRate: rate})
	b.check(err)
}

func TestTheSecondHalfOfADoubleClickDecidesNothing(t *testing.T) {
	for _, device := range []string{"mouse", "touch"} {
		t.Run(device, func(t *testing.T) {
			f := start(t, "")
			b, action := f.browser(), f.pause("", plan(30))
			b.do(chromedp.Navigate(f.link("lead", "/actions/"+action.ID)))
			b.see("Approve all 30")
			press := func(x, y float64) { b.do(chromedp.MouseClickXY(x, y)) }
			if device == "touch" {
				b.do(chromedp.EmulateViewport(390, 800))
				_, err := chromedp.Call(b.ctx, emulation.SetTouchEmulationEnabled, emulation.SetTouchEmulationEnabledParams{Enabled: true})
				b.check(err)
				press = b.tap
			}
			press(b.point(`input[name=row][value="1"]`))
			b.see("Approve 1 selected")
			x, y := b.point(`button[value="approve row"]`)
			b.holdAnimations(0.001)
			press(x, y)
			b.see("Approve all 29")
			f.contains(b.eval(fmt.Sprintf(`(r => r.left < %v && %[1]v < r.right && r.top < %v && %[2]v < r.bottom)(
				document.querySelector('button[value="approve all"]').getBoundingClientRect())`, x, y)), "true")
			press(x, y)

			b.holdAnimations(1)
			press(b.point(`input[name=row][value="2"]`))
			press(b.point(`button[value="approve row"]`))
			b.see("Approve all 28")
			f.wantPending(action, 28)
		})
	}
}

func TestNothingBehindADialogCanBeReached(t *testing.T) {
	f := start(t, "")
	b, action := f.browser(), f.pause("", plan(3))
	b.do(chromedp.Navigate(f.link("lead", "/actions/"+action.ID)))
	b.see("Approve all 3")
	x, y := b.point(`button[value="approve all"]`)
	b.click(`[data-when=none] button[data-key=r]`)
	b.see("Why? The script and the agent will see this")
	b.do(chromedp.MouseClickXY(x, y))
	for range 6 {
		b.press("\t")
		if focused := b.eval(`document.activeElement.value ?? ""`); strings.HasPrefix(focused, "approve") {
			t.Fatalf("Tab has reached %q", focused)
		}
	}
	f.contains(b.eval(`document.querySelector("#reject").matches(":modal")`), "true")
	f.wantPending(action, 3)
}

func TestASelectionOutlastsAVisitToARow(t *testing.T) {
	f := start(t, "")
	b, action := f.browser(), f.pause("", plan(5))
	b.do(chromedp.Navigate(f.link("lead", "/actions/"+action.ID)))
	b.see("Approve all 5")
	b.press("jxjx")
	for _, back := range []func(){func() { b.click(`.summary a`) }, func() { b.eval("history.back()") }} {
		b.click("#open-4")
		b.see("Row 4 of 5")
		back()
		b.see("Approve 2 selected")
	}
	b.click(`button[value="approve row"]`)
	b.see("Approve all 3")
}

func TestAnotherProgramOnLoopbackGetsNoCookie(t *testing.T) {
	cookies := make(chan string, 100)
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		cookies <- r.Header.Get("Cookie") + r.Referer()
		_, _ = w.Write([]byte("another program"))
	}))
	t.Cleanup(other.Close)
	f := start(t, "")
	b, action := f.browser(), f.pause("", plan(1))
	b.do(chromedp.Navigate(f.link("lead", "/")))
	b.see("1 pending")
	for _, path := range []string{"/", host.PagesPath + "/", host.PagesPath + "/actions/" + action.ID} {
		b.do(chromedp.Navigate(other.URL + path))
	}
	for len(cookies) > 0 {
		if got := <-cookies; strings.Contains(got, "drawbridge") || strings.Contains(got, "/~") {
			t.Errorf("the other program got %q", got)
		}
	}
	b.do(chromedp.Navigate(action.ReviewURL))
	b.see("1 × send on crm")

	b.click(".who button:not(.keys)")
	b.see("Sign in to review")
	b.do(chromedp.Navigate(action.ReviewURL))
	b.see("drawbridge review " + action.ID)
}

func TestASignInNeverTakesItsKeyFromALink(t *testing.T) {
	f := start(t, "")
	token, _, err := f.host.CreateToken(t.Context(), "lead", "", time.Hour)
	f.check(err)
	c, chosen := f.client(), host.PagesPath+"/~"+strings.Repeat("A", 26)
	c.root = chosen
	c.want(200, "Inbox", "POST /sign-in", url.Values{"token": {token}})
	c.root = chosen
	c.want(200, "Sign in to review", "GET /", nil)
}
