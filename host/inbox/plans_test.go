package inbox_test

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

func TestSkippingTheOddRowsOfAScriptWithNoTry(t *testing.T) {
	f := start(t, "")
	b, action := f.browser(), f.pause("", `for i in range(1, 202):
    call_tool("mcp:crm:send", {"to": f"buyer{i}@{'elsewhere' if i in (3, 77, 150) else 'shop'}.example"})`)
	b.do(chromedp.Navigate(f.link("lead", "/actions/"+action.ID+"?show=odd")))
	b.see("Select all 3 that match")
	b.press("jxjxjxs\r")
	b.see("the script goes on with the other rows")
	b.press("not ours")
	b.click(`button[value="skip row"]`)
	f.contains(b.see("Those rows are left out"), "Skipped by lead just now: rows 3,77,150 not ours", "Approve all 198")
	b.click(`button[value="approve all"]`)
	b.see("The run has completed: 198 succeeded, 3 skipped.")
	if writes := f.upstream.Writes(); len(writes) != 198 || strings.Contains(strings.Join(writes, ""), "elsewhere") {
		t.Errorf("the server has had %d writes", len(writes))
	}
}

func TestThePageShowsAssumptionsAndWhatASkipLeadsTo(t *testing.T) {
	f := start(t, "")
	b, action := f.browser(), f.pause("", `for name in "ab":
    ticket = call_tool("mcp:crm:create", {"name": name})
    if "<error>" not in ticket:
        call_tool("mcp:crm:send", {"to": ticket["url"]})`)
	b.do(chromedp.Navigate(f.link("lead", "/actions/"+action.ID)))
	text := b.see("if its assumptions hold")
	f.contains(text, "may ask for more", "the result of create will not contain '<error>'", `line 3 if "<error>" not in ticket:`)
	if strings.Contains(text, "Complete") {
		t.Error("a plan that assumes something is called complete")
	}
	b.look("assumptions", "/actions/"+action.ID)
	b.click(`input[name=row][value="1"]`)
	b.click(`button[data-key=s]`)
	b.see("Leave these rows out")
	b.press("not a")
	b.click(`button[value="skip row"]`)
	f.contains(b.see("Skipping row 1 also skips row 2"), "Nothing has been decided yet", "not a")
	b.click(`button[value="skip row"]`)
	f.contains(b.see("Those rows are left out"), "it needs a row that was skipped: not a")
	b.click(`button[value="approve all"]`)
	b.see("The run has completed: 2 succeeded, 2 skipped.")
}

func TestThePageShowsAChangedReadAndApprovesAsShown(t *testing.T) {
	f := start(t, "")
	f.upstream.Set("owner", "ann")
	b, action := f.browser(), f.pause("", `call_tool("mcp:crm:send", {"to": call_tool("mcp:crm:get", {"key": "owner"})["value"]})`)
	b.do(chromedp.Navigate(f.link("lead", "/actions/"+action.ID)))
	b.see("1 × send on crm")
	f.upstream.Set("owner", "<b>bo</b>")
	b.click(`button[value="approve all"]`)
	b.see("The script went on to")
	b.click(`#summary .banner a`)
	f.contains(b.see("Reads that have changed"), `get on crm line 1 {"key":"owner"}`, "value \"ann\"\nvalue \"<b>bo</b>\"")
	b.look("changed-read", b.path())
	f.upstream.Set("owner", "cy")
	b.click(`input[name=as_shown]`)
	b.click(`button[value="approve all"]`)
	f.contains(b.see("The run has completed: 1 succeeded."), "Approved as shown by lead")
	f.contains(strings.Join(f.upstream.Writes(), "\n"), "bo")
}
