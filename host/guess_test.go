package host_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/testdata/mock"
)

// answering is one line. Its write(i, answer) makes the server give that answer: as text if it is a str.
const answering = `import json, re, sys; write = lambda i, answer: create({"i": i, "result": ` +
	`{"content": [{"type": "text", "text": answer}]} if type(answer) is str else {"structuredContent": answer}})` + "\n"

// looping repeats a body four times, after a write that the server gives the answer to.
func looping(answer, body string) string {
	return answering + "seen, total = {}, 0\nfor i in range(4):\n    r = write(i, " + answer + ")\n    " +
		strings.ReplaceAll(body, "\n", "\n    ")
}

// reviews approves all that a script asks, and checks that it sends what it does when nothing is gated.
func reviews(t *testing.T, code string) (plans []actions.Plan) {
	t.Helper()
	ungated := start(t, "    tools: {send: {class: validation}, create: {class: validation}}")
	want := ungated.run(code, host.Completed)
	f := start(t, "")
	report := f.run(code, host.AwaitingApproval)
	for report.Status == host.AwaitingApproval {
		plans = append(plans, *f.action(report).Plan)
		f.decide(report, actions.Decision{Approve: true})
		var err error
		report, err = f.Resume(t.Context(), report.RunID)
		f.check(err)
	}
	equal(t, f.expect(report, nil, host.Completed).Stdout, want.Stdout)
	f.wantWrites(ungated.server.Writes()...)
	return plans
}

func TestOneReviewWhateverTheScriptAsksOfAResult(t *testing.T) {
	const (
		record = `{"ok": True, "id": 10 + i, "status": "created", "code": 201, "errors": [], "error": None, "total": 1234.5, "owner": ["ann", None][i % 2], "tags": ["a", "b"]}`
		bare   = `{"id": 10 + i}`
		prose  = `f"Created ticket T-{10 + i} (open)\n"`
		next   = "\nsend({'to': str(i)})"
	)
	for _, tt := range []struct{ answer, body string }{
		{record, `if not r.get("ok"): raise RuntimeError(r)` + next},
		{record, `if r["ok"] is not True: continue` + next},
		{record, `if r.get("error") is not None: sys.exit(1)` + next},
		{record, `if r["error"] or r["errors"] or len(r["errors"]) > 0: break` + next},
		{record, `assert r and r["status"] == "created", f"got {r}"` + next},
		{record, `if r["status"] in ("error", "failed") or r["status"] not in {"ok", "created"}: continue` + next},
		{record, `if r["code"] >= 400 or not 200 <= r["code"] < 300: continue` + next},
		{record, `if r["id"] != 10 + i: raise ValueError("another record")` + next},
		{record, `if isinstance(r, dict) and isinstance(r.get("id"), int): send({"to": "a", "id": r["id"]})`},
		{record, `if type(r) is not dict: raise TypeError(r)` + next},
		{record, "match r:\n    case {'error': str()}: pass\n    case {'ok': True, 'id': n}: send({'to': 'a', 'id': n})"},
		{record, `send({"to": "a", "id": r.get("id") or r.get("key")})`},
		{record, `send({"to": r["owner"] or "nobody"})`},
		{record, "for e in r.get('errors', []) + r['errors']: send({'to': e})" + next},
		{record, "for tag in r['tags']: print(tag.upper())" + next},
		{record, "total += len(r['tags']) + r['total'] * 2\nprint(f'{total:.1f}', str(r)[:20], sum(map(len, r['tags'])), '%d' % r['id'])" + next},
		{record, "seen[r['id']] = i\nprint(len(seen), json.dumps(seen), sorted(seen))" + next},
		{record, "seen[r['id']] = i\nfor key, n in seen.items(): send({'to': str(n), 'id': key})"},
		{record, `send({"to": f"{r['total']:,.2f} {r['id']:05d} {r['total'] / 100} {r['total']} {len(r['tags'])}"})`},
		{record, "first, second = r['tags']\nsend({'to': second + '/' + first})"},
		{record, "r['note'] = 'mine'\nsend({'to': r['note']})"},
		{record, `if echo({"id": r["id"]})["id"] == r["id"]: send({"to": "a"})`},
		{record, "found = [x for x in echo({'items': [r['id']]})['items'] if x == r['id']]\nassert found" + next},
		{record, `if type(r) is dict and r.get("ok") is True: send({"to": "a"})`},
		{record, "total += sum(x.get('ok', False) for x in [r])\nsend({'to': f'{total} done'})"},
		{bare, `send({"to": f"ticket {r.get('number', 'n/a')} {r.get('owner') or 'nobody'}"})`},
		{bare, `if "error" in r or "id" not in r: continue` + next},
		{bare, `if "error" in json.dumps(r).lower() or "fail" in str(r): continue` + next},
		{bare, `send({"to": "a", "note": r.get("warning", "none")})`},
		{prose, `if not r.startswith("Created") or r.lower().startswith("error"): continue` + next},
		{prose, `send({"to": re.search(r"T-\d+", r).group()})`},
		{prose, "m = re.match(r'created \\w+ T-(?P<n>\\d+)', str(r), re.I)\nif m is None: raise ValueError(r)\nsend({'to': 'a', 'n': int(m['n'])})"},
		{prose, `send({"to": re.compile(r"T-(\d+)").findall(f"{r}")[0]})`},
		{prose, `send({"to": r.split()[2], "a": r.strip().rsplit(" ", 1)[-1].strip("()"), "b": r.partition("T-")[2][:2]})`},
		{prose, `send({"to": r.splitlines()[0].removeprefix("Created ").replace(" ", "_").upper()})`},
		{prose, "text = r if isinstance(r, str) else json.dumps(r)\nsend({'to': re.search(r'T-\\d+', text)[0]})"},
		{`{"text": json.dumps({"id": 10 + i})}`, `send({"to": "a", "id": json.loads(r["text"])["id"]})`},
		{bare, "data = json.loads(r) if isinstance(r, str) else r\nsend({'to': 'a', 'id': data['id']})"},
		// A read that verifies the write, which has not happened when the plan is made.
		{bare, `assert get({"key": "writes"})["value"] == 2 * i + 1` + next},
		{bare, "count = get({'key': 'writes'})['value']\nif count != 2 * i + 1: raise RuntimeError('lost')" + next},
	} {
		t.Run(tt.body, func(t *testing.T) {
			plans := reviews(t, looping(tt.answer, tt.body))
			if len(plans) != 1 || plans[0].Stopped() {
				t.Errorf("the plans are %+v", plans)
			}
		})
	}
}

func TestAWrongGuessIsLearntFrom(t *testing.T) {
	for _, tt := range []struct{ answer, body string }{
		{`{"ticket_id": i}`, `send({"to": "a", "id": r.get("id", r.get("ticket_id"))})`},
		{`{"ticket_id": i + 1}`, `send({"to": "a", "id": r.get("id") or r.get("ticket_id")})`},
		{`{"status": "queued"}`, `send({"to": "now" if r["status"] == "done" else "later"})`},
		{`{"ok": False}`, "if not r['ok']:\n    send({'to': 'failed'})\n    continue\nsend({'to': 'fine'})"},
		{`{"warnings": ["slow"]}`, `for w in r["warnings"]: send({"to": w})`},
		{`{"a": "x", "b": str(i)}`, `send({"to": r["a"] + r["b"]})`},
		{`{"parts": [i, i + 1]}`, `for part in r["parts"]: send({"to": "a", "part": part})`},
		{`f"Made T-{i}"`, `send({"to": r["id"] if isinstance(r, dict) else r.split()[1]})`},
		{`{"ticket": {"id": i}}`, "try: n = r['id']\nexcept KeyError: n = r['ticket']['id']\nsend({'to': 'a', 'id': n})"},
	} {
		t.Run(tt.body, func(t *testing.T) {
			if plans := reviews(t, looping(tt.answer, tt.body)); len(plans) != 2 {
				t.Errorf("the plans are %+v", plans)
			}
		})
	}
}

func TestAGuessFollowsTheSchemaOrTheLearntShape(t *testing.T) {
	const code = `r = call_tool("mcp:m:open", {"key": "k"})
send({"to": r.get("id") or r["key"]})`
	f := start(t, "")
	f.server.Offer(`{"name":"open","inputSchema":{"type":"object"}}`)
	f.approve(f.approve(f.run(code, host.AwaitingApproval), host.AwaitingApproval), host.Completed)
	f.approve(f.run(code, host.AwaitingApproval), host.Completed)

	f = start(t, "")
	f.server.Offer(`{"name":"open","inputSchema":{"type":"object"},
		"outputSchema":{"type":"object","required":["key"],"properties":{"key":{"type":"string"}}}}`)
	f.approve(f.run(code, host.AwaitingApproval), host.Completed)
}

func TestAPlanListsWhatItAssumes(t *testing.T) {
	f := start(t, "")
	plan := f.action(f.run(`for i in range(3):
    r = create({"i": i})
    assert "error" not in r
    if r["tags"]: get({"key": "state"})`, host.AwaitingApproval)).Plan
	const last = `if r["tags"]: get({"key": "state"})`
	equal(t, *plan, actions.Plan{Assumptions: []actions.Assumption{
		{Line: 4, Source: `assert "error" not in r`, Text: "the result of create will not contain 'error'", Rows: "1-3", IfSkipped: actions.PassesCheck},
		{Line: 5, Source: last, Text: "the call to get, which follows a write, gives the same answer once that has run"},
		{Line: 5, Source: last, Text: "`tags` in the result of create is true, or not empty", Rows: "1-3", IfSkipped: actions.FailsCheck},
	}})
}

func TestAPlanThatMayNotHoldIsNotCalledComplete(t *testing.T) {
	f := start(t, "")
	for code, assumed := range map[string]string{
		`send({"to": "a", "n": create().get("number")})`:                                 "has `number`",
		`send({"to": f"made {create()}"})`:                                               "is text",
		"try: n = create()['ticket']\nexcept KeyError: n = 0\nsend({'to': 'a', 'n': n})": "has `ticket`",
	} {
		plan := f.run(code, host.AwaitingApproval).Action.Plan
		contains(t, fmt.Sprint(plan.Complete, plan.Assumptions), "false", assumed)
	}
}

func TestAWriteToAServerThatHasNotBeenListedIsNoRead(t *testing.T) {
	f := start(t, fmt.Sprintf("  other: {url: %q, allow_addresses: *lo}", mock.New().Listen(t)))
	plan := f.run(`call_tool("mcp:other:create", {"n": create()["id"] + 1})`, host.AwaitingApproval).Action.Plan
	contains(t, plan.Reason, "computed from a write's result")
}

func TestAReadAfterAWriteKeepsAPlanFromBeingComplete(t *testing.T) {
	f := start(t, "")
	first := f.run("create()\nif get({'key': 'writes'})['value']: send({'to': 'commit'})", host.AwaitingApproval)
	equal(t, first.Action.Plan.Complete, false)
	contains(t, first.Action.Plan.Assumptions, "Line:3", "follows a write")
	f.approve(f.approve(first, host.AwaitingApproval), host.Completed)
}

func TestAttemptsShareTheirReads(t *testing.T) {
	f := start(t, "")
	report := f.run(`for i in range(5):
    create({"i": i})
    echo({"i": i})
    assert get({"key": "writes"})["value"] == i + 1`, host.AwaitingApproval)
	equal(t, report.Action.RowCount, 5)
	equal(t, len(f.server.Calls("echo")), 5)
	equal(t, len(f.server.Calls("get")), 5)
}

func TestACheckOfTheScriptsOwnDataIsNotOverruled(t *testing.T) {
	const code = `ids, errors = {}, []
for name in ["a", "b", "a", "", "c"]:
    if not name or name in ids:
        errors.append(name)
        continue
    r = create({"name": name})
    ids[name] = r.get("id") or r.get("key")
    if name == "c": raise ValueError("no c")`
	plan := start(t, "").run(code, host.AwaitingApproval).Action
	equal(t, plan.RowCount, 3)
	equal(t, plan.Plan.Reason, "the script raised ValueError: no c")
}

func TestAPlanThatStopsSaysWhereAndWhatToDo(t *testing.T) {
	f := start(t, "")
	for use, why := range map[string]string{
		`create({"n": t["id"] + 1})`:                       "computed from a write's result",
		`create({"n": json.dumps(t)})`:                     "computed from a write's result",
		`create({"n": f"{t['url']:>20}"})`:                 "computed from a write's result",
		`create({t["url"]: 1})`:                            "as a key",
		`call_tool(f"mcp:m:{t['url']}")`:                   "a tool's name",
		`[create() for tag in t["tags"]]`:                  "each item",
		`create(echo({"id": t["id"]}))`:                    "computed from a write's result",
		`create({"n": echo({"id": t["id"]})["n"]})`:        "a read that depends on these writes",
		`range(t["id"])`:                                   "needs the real value",
		`create({"n": re.search("(?<=/).", t["url"])[0]})`: "cannot be shown",
	} {
		report := f.run("import json, re\nt = create()\ntry:\n    "+use+"\nexcept BaseException: pass\ncreate()", host.AwaitingApproval)
		plan := report.Action.Plan
		if plan.Complete || plan.Line != 5 || !strings.Contains(plan.Reason, why) || report.Action.RowCount != 1 {
			t.Errorf("%s: %d rows, %+v; want a stop at line 5 with %q", use, report.Action.RowCount, plan, why)
		}
		contains(t, report.Next, "line 5", "cancel: true", plan.Advice)
		if plan.Advice == "" {
			t.Errorf("%s: there is no advice", use)
		}
	}
}

func TestNoGuessKeepsAWhileLoopGoing(t *testing.T) {
	for _, code := range []string{"while create()['id'] > 0: pass", "while True:\n    if create()['id'] == 0: break"} {
		action := start(t, "").run(code, host.AwaitingApproval).Action
		contains(t, fmt.Sprint(action.RowCount, " ", action.Plan.Reason), "1 the script repeats a write")
	}
}

func TestAFailedRowsErrorIsShownInTheNextReview(t *testing.T) {
	f := start(t, "")
	f.server.Set("3", "duplicate key")
	first := f.run(`for i in range(1, 6):
    try: create({"key": str(i), "fail": i == 3})
    except ToolError: pass`, host.AwaitingApproval)
	contains(t, f.approve(first, host.AwaitingApproval).Action.Replaces.Reason, "row 3 did not succeed", "duplicate key")
}

// BenchmarkSuccessCheck times the planning of 5,000 rows with a check of each result, and without, in turn.
func BenchmarkSuccessCheck(b *testing.B) {
	plan := func(check string) time.Duration {
		f := start(b, "")
		defer f.host.Close()
		f.run("echo()", host.Completed)
		began := time.Now()
		report := f.run("for i in range(5000):\n    r = send({'to': f'user{i}'})\n"+check, host.AwaitingApproval)
		took := time.Since(began)
		equal(b, report.Action.RowCount, 5000)
		return took
	}
	var plain, checked time.Duration
	for b.Loop() {
		plain += plan("")
		checked += plan("    if 'error' in r or not r.get('id'):\n        raise RuntimeError(r)")
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(plain.Seconds()/float64(b.N), "s/plain")
	b.ReportMetric(checked.Seconds()/float64(b.N), "s/checked")
	b.ReportMetric(float64(checked)/float64(plain), "ratio")
}
