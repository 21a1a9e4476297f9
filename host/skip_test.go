package host_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
)

func (f *fixture) skip(report *host.Report, rows ...int) {
	f.Helper()
	f.decide(report, actions.Decision{Skip: true, Rows: rows, Reason: "not ours"})
}

func TestTheOtherRowsRunWhenSomeAreSkipped(t *testing.T) {
	f := start(t, "")
	first := f.run(`results = [send({"to": str(i)}) for i in range(201)]
odd = results[2]
print(odd["a"][0].get("b"), f"{odd['n']:.2f}", len(odd), list(odd), "id" in odd, odd["n"] > 0, 1 + odd["n"])
[i + 1 for i, r in enumerate(results) if not r]`, host.AwaitingApproval)
	equal(t, f.action(first).SkipWarning(actions.RowSet{3, 7, 201}), "")
	f.skip(first, 3, 7, 201)
	done := f.approve(first, host.Completed)
	equal(t, len(f.server.Writes()), 198)
	equal(t, done.Stdout, "<skipped by a reviewer> <skipped by a reviewer> 0 [] False False 1\n")
	equal(t, string(done.Result), "[3,7,201]")
	equal(t, done.Calls[1], host.Calls{
		Tool: "mcp:m:send", Status: "skipped", Count: 3, ActionID: first.Action.ID, Rows: "3,7,201", Reason: "not ours",
	})
	contains(t, done.Next, "left some writes out")
}

func TestARowThatNeedsASkippedOneIsSkippedWithIt(t *testing.T) {
	for _, dependant := range []string{
		`send({"to": "a", "id": r["id"]})`,
		`send({"to": f"#{r['id']}"})`,
		`send({"to": "a", "id": int(re.search(r"\d+", r["url"]).group(0))})`,
		`if r.get("id"): send({"to": str(i), "at": time.time()})`,
		"if r.get('error'): continue\n    send({'to': str(i)})",
		`if "error" not in r: send({"to": str(i)})`,
		"if not r['id']:\n        continue\n    send({'to': str(i)})",
		"try:\n        check(r)\n        send({'to': str(i)})\n    except AssertionError: pass",
	} {
		t.Run(dependant, func(t *testing.T) {
			f := start(t, "")
			first := f.run(`import re, time
def check(result): assert result["id"]
for i in range(3):
    r = create({"i": i, "at": time.time()})
    `+dependant, host.AwaitingApproval)
			f.decide(first, actions.Decision{Approve: true, Rows: actions.RowSet{4}})
			contains(t, f.action(first).SkipWarning(actions.RowSet{3}), "Skipping row 3 also skips row 4,")
			f.skip(first, 3)
			f.approve(first, host.Completed)
			f.wantRows(first, "succeeded succeeded skipped skipped succeeded succeeded")
			equal(t, f.action(first).States[3].Note, "it needs a row that was skipped: not ours")
			equal(t, len(f.server.Writes()), 4)
		})
	}
}

func TestARowIsNotSkippedWithAnEarlierOneThatItDoesNotNeed(t *testing.T) {
	f := start(t, "")
	first := f.run(`for name, known in [("a", None), ("b", 7)]:
    n = known or create({"name": name})["id"]
    if n: send({"to": name})`, host.AwaitingApproval)
	f.skip(first, 1)
	f.approve(first, host.Completed)
	f.wantWrites(`send {"to":"b"}`)
}

func TestSkippingPartOfABatch(t *testing.T) {
	f := start(t, "")
	first := f.run(`made = call_tools([("mcp:m:create", {"i": i}) for i in range(3)])
call_tools([("mcp:m:send", {"to": "a", "id": r["id"]}) for r in made])`, host.AwaitingApproval)
	f.skip(first, 2)
	f.approve(first, host.Completed)
	f.wantWrites(`create {"i":0}`, `create {"i":2}`, `send {"to":"a","id":1}`, `send {"to":"a","id":2}`)
}

func TestTheReviewerIsWarnedOfACheckThatASkipWouldFail(t *testing.T) {
	f := start(t, "")
	first := f.run("for i in range(4):\n    assert create({'i': i})['id']", host.AwaitingApproval)
	const warning = "Line 3 checks the result of row 2 and stops if it is false, so rows 3-4 may not run, even if approved."
	equal(t, f.action(first).SkipWarning(actions.RowSet{2}), warning)
	f.skip(first, 2)
	equal(t, f.action(first).Caution(), warning)
	f.approve(first, host.Failed)
	f.wantRows(first, "succeeded skipped lapsed lapsed")
}

func TestASkipCarriesOverToTheNextReview(t *testing.T) {
	f := start(t, "")
	first := f.run(`amount = get({"key": "amount"})["value"]
create({"amount": amount})
send({"to": "a", "id": create({"odd": True})["id"]})`, host.AwaitingApproval)
	f.skip(first, 2)
	f.server.Set("amount", 5)
	second := f.approve(first, host.AwaitingApproval)
	f.wantRows(second, "pending skipped skipped")
	f.approve(second, host.Completed)
	f.wantWrites(`create {"amount":5}`)
}

func TestASkippedValueIsNeverSent(t *testing.T) {
	f := start(t, noLookAhead)
	first := f.run(`r = create() or create()
echo({"id": r["id"]})
send({"to": "see " + r["url"]})`, host.AwaitingApproval)
	f.skip(first, 1)
	done := f.resume(first, host.Completed)
	equal(t, len(f.server.Calls()), 0)
	contains(t, done.Calls, "Tool:mcp:m:send Status:skipped")
}

func TestSkippingRowsWithNoScript(t *testing.T) {
	f := start(t, "")
	request := actions.Request{IdempotencyKey: "k", Rows: rows("mcp:m:create", `{"n":1}`, "mcp:m:create", `{"n":2}`)}
	report, err := f.ExecuteAction(t.Context(), request)
	f.check(err)
	_, err = f.Decide(t.Context(), report.Action.ID, actions.Decision{Skip: true, Rows: actions.RowSet{1}, Reason: " "})
	if !errors.Is(err, host.ErrInvalid) || !strings.Contains(err.Error(), "needs a reason") {
		t.Errorf("a skip with no reason: %v", err)
	}
	f.skip(report, 1)
	f.approve(report, host.Completed)
	f.wantWrites(`create {"n":2}`)
}

func TestAWriteThatAHandlerGuardsIsSkippedWithItsRow(t *testing.T) {
	f := start(t, "")
	first := f.run(`for i in range(3):
    try: create({"archive": i})
    except ToolError: continue
    send({"to": f"delete {i}"})`, host.AwaitingApproval)
	f.skip(first, 3)
	f.approve(first, host.Completed)
	f.wantRows(first, "succeeded succeeded skipped skipped succeeded succeeded")
}

func TestEveryCheckThatASkipUpsetsIsWarnedOf(t *testing.T) {
	for check, warning := range map[string]string{
		`if "error" in str(r): raise SystemExit`:   "Line 4 checks the result of row 1, and will take the skip for a success",
		`assert echo({"id": r["id"]})["id"]`:       "Line 4 checks the result of row 1 and stops",
		`assert echo({"id": i})["id"] is not None`: "Line 4 checks the result of row 1 and stops",
	} {
		f := start(t, "")
		report := f.run("for i in range(3):\n    r = create({'id': i})\n    "+check, host.AwaitingApproval)
		contains(t, f.action(report).SkipWarning(actions.RowSet{1}), warning)
	}
}

func TestOnlyARetryOfASkippedCallIsSkippedToo(t *testing.T) {
	f := start(t, noLookAhead)
	first := f.run("while not create(): pass", host.AwaitingApproval)
	f.skip(first, 1)
	contains(t, f.resume(first, host.Failed).Error.Message, "ActionRejected: not ours")

	first = f.run("create()\ncreate()", host.AwaitingApproval)
	f.skip(first, 1)
	f.resume(first, host.AwaitingApproval)
}

func TestARowThatChecksAFullResultIsSkippedWithIt(t *testing.T) {
	f := start(t, "")
	first := f.run("for i in range(2):\n    if create({'i': i}, full=True): send({'to': str(i)})", host.AwaitingApproval)
	f.skip(first, 1)
	f.approve(first, host.Completed)
	f.wantRows(first, "skipped skipped succeeded succeeded")
}
