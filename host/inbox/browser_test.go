package inbox_test

import (
	"encoding/csv"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/testdata/mock"
)

func plan(rows int) string {
	return fmt.Sprintf(`call_tool("mcp:crm:get", {"key": "customers"})
for i in range(1, %d + 1):
    try:
        call_tool("mcp:crm:send", {"to": f"buyer{i}@{'elsewhere' if i == 77 else 'shop'}.example", "id": 9007199254740993, "cents": 990000 if i == 5 else 500 + i %% 90, "body": "Hello,\nyour order is late."})
    except ActionRejected as why:
        print(i, why)
`, rows)
}

func TestReviewingAPlan(t *testing.T) {
	f := start(t, "")
	b := f.browser()
	b.do(chromedp.Navigate(f.link("lead", "/")))
	b.see("Nothing needs you")
	f.pause("Tell late customers", plan(200))
	b.see("200 × send on crm")
	b.press("j\r")
	text := b.see("The same in all 200")
	f.contains(text, "agent (acme) asked", "The agent says: Tell late customers", "2 unlike the rest", "another domain than most rows", "far above most rows",
		"Complete.", "get on crm", "Hello,\nyour order is late.")
	if strings.Count(text, "9007199254740993") != 2 { // in the table and the script
		t.Errorf("the common value is not shown once: %.3000s", text)
	}
	f.contains(b.eval(`[...document.querySelectorAll(".code .marked")].map(e => e.innerText)`), `call_tool("mcp:crm:send"`)

	b.click(`th a[href*="cents"]`)
	b.arriveAt("sort=")
	b.open(b.path() + "?sort=%3Dcents&order=descending")
	f.contains(b.eval(`document.querySelector("tbody").id`), "row-5")
	b.click(`#counts a[href*="odd"]`)
	b.see("Select all 2 that match")
	b.press("jxjxr\r")
	b.see("Unless the script catches that")
	b.press("not ours")
	b.click(`button[value="reject row"]`)
	f.contains(b.see("Your rejection is recorded"), "Rejected by lead just now: rows 5,77 not ours", "Approve all 198")

	b.click("#open-3")
	b.see("Row 3 of 200")
	b.eval(`(e => e.value = e.value.replace("503", "1 2"))(document.querySelector("textarea"))`)
	b.click(`button[value=edit]`)
	b.see("The arguments are not JSON")
	b.eval(`(e => e.value = e.value.replace("1 2", "12"))(document.querySelector("textarea"))`)
	b.click(`button[value=edit]`)
	f.contains(b.see("The row is edited"), "Edited by lead:\n\ncents 503\ncents 12")
	if len(f.upstream.Writes()) != 0 {
		t.Fatal("a write was sent before its approval")
	}

	release := make(chan struct{})
	f.upstream.OnCall(func(c mock.Call) bool {
		if strings.Contains(string(c.Arguments), "buyer101@") {
			<-release
		}
		return true
	})
	b.click(`button[value="approve all"]`)
	b.see("100 of 200 rows finished")
	close(release)
	f.contains(b.see("The run has completed: 198 succeeded, 2 rejected."), `{"id":198}`)
	b.click("#open-200")
	f.contains(b.see("Receipt"), "by lead at", "1 attempt", `"id": 198`)
	writes := strings.Join(f.upstream.Writes(), "\n")
	f.contains(writes, `{"to":"buyer3@shop.example","id":9007199254740993,"cents":12,`)
	if len(f.upstream.Writes()) != 198 || strings.Contains(writes, "elsewhere") || strings.Contains(writes, "990000") {
		t.Errorf("the server has had %d writes", len(f.upstream.Writes()))
	}
}

func TestAStalePageDecidesNothingAndSaysWhoDid(t *testing.T) {
	f := start(t, "")
	b, action := f.browser(), f.pause("", plan(3))
	b.do(chromedp.Navigate(f.link("lead", "/actions/"+action.ID)))
	b.see("Approve all 3")
	_, err := f.as("peer").Decide(t.Context(), action.ID, actions.Decision{Rows: actions.RowSet{2}, Reason: "a duplicate"})
	f.check(err)
	f.contains(b.see("this page can no longer decide it"), "Rejected by peer")
	f.contains(b.eval(`document.querySelector("button[value='approve all']").disabled`), "true")

	// As in a tab that has not heard yet.
	force := `[...document.querySelectorAll("#decide :disabled")].forEach(e => e.disabled = false)`
	b.eval(force)
	b.click(`button[value="approve all"]`)
	f.contains(b.see("Nothing was decided"), "is rejected, not pending; peer decided it", "Approve all 2")

	_, err = f.as("peer").Edit(t.Context(), action.ID, host.Edit{Row: 1, Digest: action.Digest, Arguments: []byte(`{"to": "other"}`)})
	f.check(err)
	f.contains(b.see("this page can no longer decide it"), "Edited by peer")
	b.eval(force)
	b.click(`button[value="approve all"]`)
	b.see("(revision 2, edited by peer)")
	now, err := f.as("").Action(t.Context(), action.ID)
	if f.check(err); len(now.RowsWith(actions.Pending)) != 2 {
		t.Errorf("the rows are %+v", now.States)
	}
}

func TestSettlingAnUnknownRow(t *testing.T) {
	f := start(t, "")
	b, action := f.browser(), f.pause("", `print(call_tool("mcp:crm:send", {"to": "a"})["id"])`)
	f.upstream.OnCall(func(mock.Call) bool { return false })
	b.do(chromedp.Navigate(f.link("lead", "/actions/"+action.ID)))
	b.see("1 × send on crm")
	b.press("a\r")
	b.see("It is not known whether row 1 took effect")
	b.open("/")
	b.see("1 unknown")
	b.open("/actions/" + action.ID + "/rows/1")
	b.click("textarea[name=result]")
	b.press(`{"id": "M-77"}`)
	b.click("button[value=succeeded]")
	f.contains(b.see("has completed"), "Settled by lead")
	b.click("#ending a")
	b.see("M-77")
}

const markup = `<img src=x onerror=alert(1)><b id=injected>"'</b></textarea></title><script>document.title='ran'</script>`

func TestOthersTextStaysText(t *testing.T) {
	f := start(t, "")
	f.upstream.Offer(fmt.Sprintf(`{"name": "<b id=injected>", "description": %q, "inputSchema": {"type": "object"}, "annotations": {"destructiveHint": true}}`, markup))
	action := f.pause(markup, fmt.Sprintf(`markup = %q
print(markup)
call_tool("mcp:crm:echo", {"q": markup})
for text in [markup, "=1+1", "@SUM(A1)", "a;=cmd|' /C calc'!A0", "\t-2+3", "line\n"*200 + "\x1b[31m\u202eevil\u200b last", "12", -5]:
    call_tool("mcp:crm:<b id=injected>", {markup: 1, "text": text, "=key": text}, reason="+" + markup)
raise ValueError(markup)`, markup))
	b, page := f.browser(), "/actions/"+action.ID
	b.do(chromedp.Navigate(f.link("admin", "/")))
	b.see("8 × <b id=injected> on crm")
	inert := func(page string, parts ...string) {
		t.Helper()
		b.open(page)
		b.eval(`document.querySelectorAll("details").forEach(d => d.open = true)`)
		f.contains(b.see("Drawbridge"), parts...)
		if found := b.eval(`document.querySelectorAll("#injected, main img, body script").length + document.title`); !strings.HasPrefix(found, "0") || found == "0ran" {
			t.Errorf("markup is live on %s: %s", page, found)
		}
		if unnamed := b.eval(`[...document.querySelectorAll("input:not([type=hidden]), select, textarea, a, button:not([hidden])")].filter(e => !e.ariaLabel && !e.labels?.length && !e.textContent.trim()).map(e => e.outerHTML)`); unnamed != "" {
			t.Errorf("%s has controls with no label: %s", page, unnamed)
		}
	}
	inert("/", markup)
	inert(page, "8 destructive", "Its server says: "+markup, "The agent says: +"+markup, strings.Repeat("line\n", 200)+"U+001B [31mU+202E evilU+200B  last")
	f.contains(b.eval(`document.querySelector("#row-7 .leaf span").className + document.querySelector("#row-8 .leaf span").className`), "string quotednumber")
	inert(page+"/rows/1", markup)
	f.contains(b.eval(`JSON.parse(document.querySelector("textarea").value).text`), markup)
	f.approve(action)
	b.open(page)
	b.see("The run has failed")
	inert(page, "ValueError: "+markup, `{"<img src=x onerror=alert(1)><b id=injected>`)
	inert(page+"/rows/1", "Result", `"text": "<img src=x`)
	inert("/runs", markup)
	inert("/runs/"+action.RunID, "Output\n"+markup, "ValueError: "+markup)
	inert("/audit", "+"+markup)
	inert("/servers", "mcp:crm:<b id=injected>")
	inert("/limits?limit=cpu&value=<b+id=injected>", "<b id=injected>")

	export := f.withToken("lead").want(200, "arguments.text", "GET "+page+"/csv", nil)
	formula := regexp.MustCompile(`^[\s"]*([=+@]|-.*[^\d])`)
	records, err := csv.NewReader(strings.NewReader(export)).ReadAll()
	if f.check(err); len(records) != 9 {
		t.Fatalf("the export has %d lines", len(records))
	}
	// A spreadsheet may also split at semicolons or tabs, and then take no notice of quotes.
	for _, record := range append(records, strings.FieldsFunc(export, func(r rune) bool { return strings.ContainsRune(";\t\n", r) })) {
		for _, cell := range record {
			if formula.MatchString(cell) {
				t.Errorf("the cell %q is a formula", cell)
			}
		}
	}
	f.contains(export, "'=1+1", ",-5,")
}
