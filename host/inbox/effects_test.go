package inbox_test

import (
	"fmt"
	"html"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/testdata/mock"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

func (f *fixture) lacks(text string, parts ...string) {
	f.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			f.Fatalf("%q is in: %.6000s", part, text)
		}
	}
}

// isOnScreen reports whether all of the first element that matches and can be seen is inside the window.
func (b *browser) isOnScreen(selector string) bool {
	return b.eval(fmt.Sprintf(`(() => {
		const r = [...document.querySelectorAll(%q)].find(e => e.checkVisibility()).getBoundingClientRect()
		return r.top >= 0 && r.left >= 0 && r.bottom <= innerHeight && r.right <= innerWidth
	})()`, selector)) == "true"
}

func (b *browser) picture(name string) {
	if *screenshots != "" {
		picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		b.check(err)
		b.check(os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o600))
	}
}

func (f *fixture) browserAt(page string) *browser {
	b := f.browser()
	b.do(chromedp.Navigate(f.link("lead", page)))
	b.see("Digest")
	return b
}

func TestTheFirstScreenPointsAtTheStrayChange(t *testing.T) {
	dir := t.TempDir()
	for n := 1; n <= 27; n++ {
		text := strings.Repeat("Acme shall deliver on time.\n", 60) + "Payment is due in 30 days.\n"
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprintf("%02d.md", n)), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	f := start(t, fmt.Sprintf("  files: {command: node, args: [%q, %q], trust_annotations: true}", programs.Server(t, "filesystem"), dir))
	action := f.pause("Rename the supplier", `for n in range(1, 28):
    text = call_tool("mcp:files:read_text_file", {"path": f"{n:02}.md"})["content"].replace("Acme", "Initech")
    call_tool("mcp:files:write_file", {"path": f"{n:02}.md", "content": text.replace("30", "300") if n == 25 else text})`)
	page := "/actions/" + action.ID
	b := f.browserAt(page)
	for _, size := range [][2]int64{{1280, 720}, {360, 720}} {
		b.do(chromedp.EmulateViewport(size[0], size[1]))
		b.open(page)
		f.contains(b.see(`27 files: "Acme" → "Initech" in 26, and 1 differs`), `Row 25, file 25.md: also "30" → "300"`, "26 rows alike")
		b.picture(fmt.Sprint("stray-", size[0]))
		if !b.isOnScreen(".outlook li") || b.eval(`document.documentElement.scrollWidth > innerWidth`) == "true" {
			t.Errorf("at %d pixels, the stray change is not in view, or the page is too wide", size[0])
		}
	}
	f.contains(b.eval(`[...document.querySelectorAll("#row-25 :is(del, ins)")].map(e => e.tagName + e.textContent)`), "DEL30,INS300")

	// With the keyboard alone: the stray row comes first, then the fold, which opens.
	b.do(chromedp.EmulateViewport(1280, 720))
	b.press("jxj\rj")
	b.waitFor("document.activeElement.id", "open-1")
	b.picture("stray-open")
	b.press("s")
	b.waitFor("document.activeElement.textContent", "Skip 1 selected")

	// Without the script, the fold opens and the form decides.
	_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	b.check(err)
	b.open(page)
	b.click(".fold > summary")
	b.click("#row-3 summary")
	b.see("Initech shall deliver on time.\nInitech shall")
	b.click(`[value="approve all"]`)
	b.see("Your approval is recorded")
}

func startDesk(t *testing.T, tickets int) *fixture {
	return start(t, fmt.Sprintf("  desk: {url: %s, trust_annotations: true, allow_addresses: [loopback]}", mock.ServeTickets(t, tickets).URL))
}

func TestThePageNamesOnlyTheRightRecord(t *testing.T) {
	f := startDesk(t, 20)
	c := f.withToken("lead")
	wrong := f.pause("", `call_tool("mcp:desk:get_user", {"id": 17}); call_tool("mcp:desk:delete_ticket", {"id": 17})`)
	f.lacks(c.want(200, "delete_ticket", "GET /actions/"+wrong.ID, nil), "Spammer", "banned", "What changes")

	right := f.pause("", `call_tool("mcp:desk:get_user", {"id": 17}); call_tool("mcp:desk:list_tickets")
call_tool("mcp:desk:delete_ticket", {"id": 17})
call_tool("mcp:desk:update_ticket", {"id": 3, "status": "open"})`)
	body := c.want(200, "Trouble 17", "GET /actions/"+right.ID, nil)
	f.contains(body, "from list_tickets on desk, at line 1", "changes nothing")
	f.lacks(body, "Spammer")
}

func TestAFingerCanDecideOnAPhone(t *testing.T) {
	f := start(t, "")
	page := "/actions/" + f.pause("", plan(30)).ID
	b := f.browserAt(page)
	for _, width := range []int64{390, 360} {
		b.do(chromedp.EmulateViewport(width, 720))
		b.open(page)
		b.click(fmt.Sprintf("#row-%d input", width/30))
		b.waitFor(`String(document.querySelector("[data-when=some]").hidden)`, "false")
		b.picture(fmt.Sprint("ticked-", width))
		for _, key := range []string{"a", "s", "r"} {
			if !b.isOnScreen("[data-key=" + key + "]") {
				t.Errorf("at %d pixels, the button %s is off the screen", width, key)
			}
		}
		small := b.eval(`[...document.querySelectorAll(".bar :is(button, label), .rows tbody :is(a, label)")].filter(e => e.checkVisibility())
			.filter(e => Math.min(e.getBoundingClientRect().width, e.getBoundingClientRect().height) < 44).map(e => e.outerHTML)`)
		if small != "" {
			t.Errorf("at %d pixels, these are too small: %.500s", width, small)
		}
	}
}

func TestAWideTableHasItsMarkAndStatusInView(t *testing.T) {
	f := start(t, "")
	action := f.pause("", `for n in range(20):
    arguments = {f"argument_{name}": f"a_value_of_some_length_{name}_{n}" for name in "abcdefg"}
    call_tool("mcp:crm:create", arguments | {"cents": 50_000 if n in (1, 7, 12) else 90 + n})`)
	b := f.browserAt("/actions/" + action.ID)
	b.do(chromedp.EmulateViewport(1280, 900))
	b.see("3 unlike the rest")
	b.picture("wide")
	if !b.isOnScreen("#row-2 .odd") || !b.isOnScreen("#row-2 .state") {
		t.Error("the mark or the status is out of view")
	}
}

func TestOneRowCanBeUntickedFromAllThatMatch(t *testing.T) {
	f := start(t, "")
	action := f.pause("", `for n in range(600): call_tool("mcp:crm:send", {"to": f"{'staff' if n < 2 else 'buyer'}{n}"})`)
	b := f.browserAt("/actions/" + action.ID)
	b.open("/actions/" + action.ID + "?q=staff")
	b.click("[data-when=none] [commandfor=reject]")
	b.see("All 600 rows includes 598 that this page does not show")

	b.open("/actions/" + action.ID + "?q=buyer")
	b.click("[data-off-page]")
	b.see("Approve 598 selected")
	b.click("#row-5 input")
	b.see("Approve 597 selected")
	b.click(`[value="approve row"]`)
	b.see("Your approval is recorded")
	after, err := f.as("lead").Action(t.Context(), action.ID)
	f.check(err)
	f.contains(after.RowsWith(actions.Pending).String()+".", "1-2,5.")
}

const createThenSend = `made = call_tool("mcp:crm:create", {"title": "A"})
call_tool("mcp:crm:send", {"to": "a", "id": made["id"], "body": f"Se ticket {made['id']}."})`

func (f *fixture) finish(a *actions.Preview) *host.Report {
	f.Helper()
	report, err := f.as("").Resume(f.Context(), a.RunID)
	f.check(err)
	return report
}

// formIn returns the hidden fields and the arguments of a row's edit form.
func formIn(body string) url.Values {
	_, body, _ = strings.Cut(body, `id="edit"`)
	form := url.Values{"do": {"edit"}}
	for _, match := range regexp.MustCompile(`name="(digest|basis)" value="(\w*)"`).FindAllStringSubmatch(body, -1) {
		form.Set(match[1], match[2])
	}
	form.Set("arguments", html.UnescapeString(regexp.MustCompile(`(?s)required>(.*?)</textarea>`).FindStringSubmatch(body)[1]))
	return form
}

func replacing(form url.Values, old, with string) url.Values {
	form.Set("arguments", strings.Replace(form.Get("arguments"), old, with, 1))
	return form
}

func TestATextCanBeEditedAroundItsReferenceAndShowsAsSent(t *testing.T) {
	f := start(t, "")
	action, c := f.pause("", createThenSend), f.withToken("lead")
	page := "/actions/" + action.ID
	form := formIn(c.want(200, "Se ticket {{", "GET "+page+"/rows/2", nil))
	f.lacks(c.want(200, "pending", "POST "+page+"/rows/2", form), "Edited", "revision 2")
	c.want(200, "The row is edited", "POST "+page+"/rows/2", replacing(form, "Se ticket", "See ticket"))

	edited, err := f.as("lead").Action(t.Context(), action.ID)
	f.check(err)
	f.approve(edited.Preview())
	f.finish(action)
	f.contains(fmt.Sprint(f.upstream.Writes()), `"id":1,"body":"See ticket 1."`)
	f.contains(c.want(200, "as they were sent", "GET "+page+"/rows/2", nil), "See ticket 1.")
	c.want(200, "See ticket 1.", "GET "+page, nil)
	f.lacks(c.want(200, "See ticket 1.", "GET "+page+"/csv", nil), "from row 1")
	review, err := f.as("lead").Review(t.Context(), action.ID)
	f.check(err)
	f.contains(string(review.Preview().Rows[1].Receipt.Sent), "See ticket 1.")
	f.lacks(c.want(200, `id="row-1"`, "GET "+page+"?q="+url.QueryEscape(`"url"`), nil), "No row matches")
}

func TestAColleaguesEditIsNotUndoneUnseen(t *testing.T) {
	f := start(t, "")
	long := strings.Repeat("These words stay as they are. ", 5)
	action := f.pause("", `call_tool("mcp:crm:send", {"to": "a", "body": "`+long+`Pay 30."})`)
	row := "/actions/" + action.ID + "/rows/1"
	lead, peer := f.withToken("lead"), f.withToken("peer")
	mine := replacing(formIn(lead.want(200, "Edit", "GET "+row, nil)), `"a"`, `"b"`)
	theirs := peer.want(200, "Edited by peer", "POST "+row, replacing(formIn(peer.want(200, "Edit", "GET "+row, nil)), "30.", "40. "))
	f.contains(theirs, "<del>30</del><ins>40</ins>", "<ins>·</ins>")

	conflict := lead.want(409, "peer has edited this row meanwhile", "POST "+row, mine)
	f.contains(conflict, "<del>40</del><ins>30</ins>", "Replace theirs with mine")
	again := formIn(conflict)
	lead.want(409, "peer has edited this row meanwhile", "POST "+row, again)
	again.Set("overwrite", regexp.MustCompile(`name="overwrite" value="(\w+)"`).FindStringSubmatch(conflict)[1])
	lead.want(200, "Edited by lead", "POST "+row, again)

	lead.want(400, "at line 2, column 9", "POST "+row, url.Values{"do": {"edit"}, "arguments": {"{\n  \"to\": b}"}})
}

func TestSettlingAsksForWhatALaterRowNeeds(t *testing.T) {
	f := start(t, "")
	action := f.pause("", createThenSend)
	b := f.browserAt("/actions/" + action.ID)
	b.open("/actions/" + action.ID + "/rows/1")
	f.upstream.OnCall(func(mock.Call) bool { return false })
	f.approve(action)
	b.see("its id, which a later row needs") // with no reload
	f.upstream.OnCall(nil)

	b.click(`[value="succeeded"]`)
	b.see("A later row needs `id` from row 1")
	b.click("input.mono")
	b.press("77")
	b.picture("settle-needs")
	b.click(`[value="succeeded"]`)
	b.see("The row is settled")
	f.contains(string(f.finish(action).Action.Rows[0].Arguments), `"id":77`)
}

func TestBannersSayWhatIsTrueNow(t *testing.T) {
	f := start(t, "look_ahead: {enabled: false}")
	c := f.withToken("lead")
	first := f.pause("", `call_tools([("mcp:crm:send", {"to": to}) for to in "abc"]); call_tool("mcp:crm:create")`)
	f.lacks(c.want(200, "pending", "GET /actions/"+first.ID+"?did=approve", nil), "Your approval")
	approval := func() url.Values { return url.Values{"do": {"approve all"}, "all": {"1-3"}, "digest": {first.Digest}} }
	c.want(200, "Your approval is recorded", "POST /actions/"+first.ID, approval())
	c.want(200, "Your approval is recorded", "POST /actions/"+first.ID, approval())
	f.withToken("peer").want(409, "Nothing was decided", "POST /actions/"+first.ID, approval())

	second := f.finish(first).Action
	c.want(200, "Your rejection is recorded", "POST /actions/"+second.ID, url.Values{"do": {"reject all"}, "all": {"1"}, "digest": {second.Digest}, "reason": {"no"}})
	f.finish(first)
	c.want(200, "has failed: 3 succeeded, 1 rejected, in 2 actions.", "GET /actions/"+second.ID, nil)

	f.upstream.AnswerWrites(func(int) string { return `{"isError":true,"content":[{"type":"text","text":"no"}]}` })
	failing := f.pause("", `call_tools([("mcp:crm:send", {"to": to}) for to in "de"])`)
	f.approve(failing)
	f.finish(failing)
	f.lacks(c.want(200, `<span class="pill failed">done`, "GET /actions/"+failing.ID, nil), `id="ending" class="banner good"`)
}

func TestAnEditClearsTheBannerOfAnApproval(t *testing.T) {
	f := start(t, "policy: [{name: two, tools: ['mcp:crm:send'], then: approve, quorum: 2}]")
	action, c := f.pause("", `call_tool("mcp:crm:send", {"to": "a"})`), f.withToken("lead")
	c.want(200, "Your approval is recorded", "POST /actions/"+action.ID, url.Values{"do": {"approve all"}, "all": {"1"}, "digest": {action.Digest}})
	edit := host.Edit{Row: 1, Digest: action.Digest, Arguments: []byte(`{ "to": "a" }`)}
	_, err := f.as("peer").Edit(t.Context(), action.ID, edit)
	f.check(err)
	c.want(200, "Your approval is recorded", "GET /actions/"+action.ID+"?did=approve", nil)

	edit.Arguments = []byte(`{"to": "b"}`)
	_, err = f.as("peer").Edit(t.Context(), action.ID, edit)
	f.check(err)
	f.lacks(c.want(200, "Edited", "GET /actions/"+action.ID+"?did=approve", nil), "Your approval")
}

func TestAWorkspaceFileThatChangesDuringTheReviewIsWarnedOf(t *testing.T) {
	dir := t.TempDir()
	f := start(t, fmt.Sprintf("workspaces: {docs: {path: %q}}", dir))
	file := filepath.Join(dir, "a.txt")
	f.check(os.WriteFile(file, []byte("one\r\ntwo\r\n"), 0o600))
	action, c := f.pause("", `version = call_tool("workspace:docs:read", {"path": "a.txt"})["version"]
call_tool("workspace:docs:write", {"path": "a.txt", "content": "one\r\nthree\r\n", "version": version})`), f.withToken("lead")
	f.lacks(c.want(200, "Its lines end in CRLF", "GET /actions/"+action.ID, nil), "U+000D", "out of date")
	f.check(os.WriteFile(file, []byte("someone else's work\n"), 0o600))
	c.want(200, "The file has changed since this diff was made", "GET /actions/"+action.ID, nil)
}
