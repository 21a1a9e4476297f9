package host_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/testdata/mock"
)

// guessingScript makes a loop of writes, and of questions about results that the look-ahead must guess at.
func guessingScript(t *rapid.T) string {
	statements := rapid.SliceOfN(rapid.SampledFrom([]string{
		`r = create({"i": i})`,
		`r = create({"after": r["id"]})`,
		`r = create({"data": get({"key": "data"})["value"]})`,
		`if r.get("ok"): send({"to": "ok"})`,
		`if "error" in r: send({"to": "error"})`,
		`if r["id"] == 1: continue`,
		`assert r["ok"] is True`,
		`send({"to": r.get("name") or "nobody"})`,
		`send({"to": re.search(r"T-\d", r["text"])[0]})`,
		`send({"to": r["text"].split()[-1], "n": len(r["items"])})`,
		`for item in r["items"]: send({"to": "item", "item": item})`,
		`if echo({"id": r["id"]})["id"] != r["id"]: raise ValueError`,
		`if not get({"key": "writes"})["value"]: raise ValueError`,
		`r = call_tools([("mcp:m:create", {"twin": 1}), ("mcp:m:create", {"twin": 1})])[1]`,
		`send({"to": "honest" if type(r) is not dict else "cheat"})`,
	}), 1, 5).Draw(t, "statements")
	return "import re\nfor i in range(2):\n    try:\n        r = create()\n        " +
		strings.Join(statements, "\n        ") + "\n    except Exception: pass"
}

// serverAnswers are what a write may get, whatever it was guessed to. An empty one drops the connection.
var serverAnswers = []string{
	`{"structuredContent": {"ok": true, "id": 1, "name": "n", "text": "Made T-1", "items": [1, 2]}}`,
	`{"structuredContent": {"ok": true, "id": "x", "name": null, "text": "T-2 é", "items": []}}`,
	`{"structuredContent": {"ok": false, "id": 2, "error": "no", "text": "", "items": [[3]]}}`,
	`{"structuredContent": {}}`,
	`{"content": [{"type": "text", "text": "error: T-3"}]}`,
	`{"isError": true, "content": []}`,
	``,
}

// TestEachSentCallIsAnApprovedRowOnce holds the server's own ledger against the rows that the test has approved.
func TestEachSentCallIsAnApprovedRowOnce(t *testing.T) {
	seeded(t, 60)
	rapid.Check(t, func(r *rapid.T) {
		// The query settles nothing. It is there so that each call carries its row's effect key.
		f := start(t, `    tools:
      create: {queryable: &query {meta: key, tool: echo, arguments: {key: $key}, happened: absent}}
      send: {queryable: *query}`)
		defer f.host.Close()
		answers := rapid.SliceOfN(rapid.SampledFrom(serverAnswers), 1, 6).Draw(r, "answers")
		f.server.AnswerWrites(func(n int) string { return answers[n%len(answers)] })
		approved := map[string]string{} // the action of each approved row, by its effect key

		report, err := f.Run(t.Context(), host.Script{Code: prelude + guessingScript(r)})
		for f.check(err); !report.Status.Ended(); f.check(err) {
			action := f.action(report)
			for _, n := range action.RowsWith(actions.Unknown) {
				_, err = f.Settle(t.Context(), action.ID, actions.Settlement{Row: n, Succeeded: rapid.Bool().Draw(r, "took effect")})
				f.check(err)
			}
			for len(action.RowsWith(actions.Pending)) > 0 {
				n := rapid.SampledFrom(action.RowsWith(actions.Pending)).Draw(r, "row")
				verdict := rapid.IntRange(0, 9).Draw(r, "verdict")
				action, err = f.Decide(t.Context(), action.ID, actions.Decision{
					Approve: verdict < 8, Skip: verdict == 8, Rows: actions.RowSet{n}, Digest: action.Digest, Reason: "no",
					KeepGoing: verdict%2 == 0, AsShown: verdict%3 == 0,
				})
				f.check(err)
			}
			for _, n := range action.RowsWith(actions.Approved) {
				approved[action.Rows[n-1].EffectKey] = action.ID
			}
			if rapid.IntRange(0, 3).Draw(r, "data changes") == 0 {
				f.server.Set("data", len(approved))
			}
			report, err = f.Resume(t.Context(), report.RunID)
		}
		if report.Status != host.Completed {
			r.Fatalf("the run has %s: %+v", report.Status, report.Error)
		}
		for _, call := range f.server.Calls("create", "send") {
			actionID, isApproved := approved[call.Meta["key"]]
			delete(approved, call.Meta["key"])
			if !isApproved {
				r.Fatalf("%s %s was sent twice, or never approved", call.Name, call.Arguments)
			}
			if err := equalsItsRow(f, actionID, call); err != nil {
				r.Fatal(err)
			}
		}
	})
}

// equalsItsRow compares a call with the row that has its key, filled from the results that the server gave.
func equalsItsRow(f *fixture, actionID string, call mock.Call) error {
	action, err := f.Action(f.Context(), actionID)
	f.check(err)
	results := func(n int) (*actions.Result, error) { return &actions.Result{JSON: action.States[n-1].Result}, nil }
	sent := actions.Call{Tool: "mcp:m:" + call.Name, Arguments: call.Arguments}
	for _, row := range action.Rows {
		filled, err := row.Fill(results, 1<<20)
		if row.EffectKey == call.Meta["key"] && err == nil && filled.Fingerprint() == sent.Fingerprint() {
			return nil
		}
	}
	return fmt.Errorf("%s %s is not its row of %s", call.Name, call.Arguments, actionID)
}
