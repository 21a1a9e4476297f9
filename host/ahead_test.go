package host_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
)

// oneReview checks that a script needs one approval and one replay, and that the server then sees the plan's rows.
func oneReview(t *testing.T, code string, rows int) (*fixture, *actions.Action) {
	t.Helper()
	f := start(t, "limits: {cpu: 1m}")
	report := f.run(code, host.AwaitingApproval)
	action := f.action(report)
	equal(t, action.Plan.Reason, "")
	equal(t, len(action.Rows), rows)
	f.wantWrites()
	equal(t, f.approve(report, host.Completed).Usage.Replays, 1)
	writes := f.server.Writes()
	equal(t, len(writes), rows)
	for i, row := range action.Rows {
		if row.References == nil {
			equal(t, writes[i], strings.TrimPrefix(row.Tool, "mcp:m:")+" "+string(row.Arguments))
		}
	}
	return f, action
}

func TestOneReviewForALoop(t *testing.T) {
	f, action := oneReview(t, "for i in range(200):\n    send({'to': f'user{i}'})", 200)
	equal(t, *action.Plan, actions.Plan{Complete: true})
	equal(t, action.Rows[199].Line, 3)
	equal(t, f.server.Writes()[199], `send {"to":"user199"}`)
}

func TestOneReviewForReadThenWrite(t *testing.T) {
	oneReview(t, `for i in range(50): send({"to": echo({"name": f"n{i}"})["name"]})`, 50)
	oneReview(t, `for i in range(20): send({"to": str(i), "settings": get({"key": "same"})})`, 20)
	oneReview(t, `import time
for i in range(3):
    create({"i": i})
    time.sleep(0.01)`, 3)
}

func TestOneReviewForReferences(t *testing.T) {
	f, action := oneReview(t, `ticket = create({"title": "Printer"})
print("made", ticket["id"], ticket)
send({"to": "a", "body": f"See #{ticket['id']} at " + ticket["url"], "id": ticket.get("id"), "deep": [{"tag": ticket["tags"][-1]}]})
send({"to": ticket["url"], "all": ticket, "joined": "/".join(["x", ticket["url"]]), "old": "%s!" % str(ticket["id"]), "fmt": "{}".format(ticket["id"])})`, 3)
	equal(t, action.Rows[1].Described(), map[string]string{
		"/body": "\"See #\" + `id` from row 1 + \" at \" + `url` from row 1", "/id": "`id` from row 1", "/deep/0/tag": "`tags[-1]` from row 1"})
	f.wantWrites(`create {"title":"Printer"}`,
		`send {"to":"a","body":"See #1 at tickets/1","id":1,"deep":[{"tag":"open"}]}`,
		`send {"to":"tickets/1","all":{"id":1,"tags":["new","open"],"url":"tickets/1"},"joined":"x/tickets/1","old":"1!","fmt":"1"}`)
}

func TestOneReviewForAScriptThatLogsItsResults(t *testing.T) {
	oneReview(t, `import json, logging, pprint
logging.basicConfig(level=logging.INFO)
for i in range(3):
    r = create({"i": i})
    print(json.dumps(r), json.dumps({"made": r}, indent=2))
    logging.info("made %s", r)
    logging.info("made %s", r["id"])
    pprint.pprint(r)`, 3)
}

func TestManyReferencesIntoALargeResult(t *testing.T) {
	f, _ := oneReview(t, `r = create({"result": {"structuredContent": [{"id": i, "text": "x" * 200} for i in range(3000)]}})
create({"ids": [r[i]["id"] for i in range(3000)]})`, 2)
	contains(t, f.server.Writes()[1], "[0,1,2,", ",2999]")
}

func TestOneReviewForClockAndRandomness(t *testing.T) {
	oneReview(t, `import asyncio, datetime, random, time, uuid
for i in range(5):
    await asyncio.sleep(0.003)
    started = time.time()
    echo({"i": i})
    create({"key": uuid.uuid4(), "at": datetime.datetime.now(), "started": started, "n": random.random(), "mono": time.monotonic()})`, 5)
}

func TestTheClockIsRealAgainAfterThePlan(t *testing.T) {
	f := start(t, "")
	report := f.run(`import time
create()
planned = time.time()
create({"at": planned})
time.time() - planned`, host.AwaitingApproval)
	f.run("import time; time.sleep(0.2)", host.Completed)
	if gap := string(f.approve(report, host.Completed).Result); gap < "0.2" {
		t.Errorf("the clock moved by %s s", gap)
	}
}

func TestPollingGivesAShortPlan(t *testing.T) {
	for _, code := range []string{
		`while (get({"key": "writes"})["value"] or 0) < 100: create()`,
		"n = 0\nwhile not get({'key': 'writes'})['value']:\n    n += 1\n    create({'n': n})",
		"for n in range(10_000):\n    if get({'key': 'writes'})['value']: break\n    create({'n': n})",
		"import time\ncreate()\nwhile not get({'key': 'writes'})['value']: time.sleep(1)",
	} {
		report := start(t, "").run(code, host.AwaitingApproval)
		contains(t, report.Action.Plan.Reason, "polls")
		if report.Action.RowCount > 3 {
			t.Errorf("%s: %d rows", code, report.Action.RowCount)
		}
	}
}

func TestLookAheadHasLimitsOfItsOwn(t *testing.T) {
	for _, tt := range []struct {
		yaml, code, why string
		rows            int
	}{
		{"look_ahead: {rows: 3}", "for i in range(5): create({'i': i})", "look_ahead rows limit", 3},
		{"limits: {action_rows: 3}", "for i in range(5): create({'i': i})", "action_rows limit", 3},
		{"look_ahead: {reads: 2}", "for i in range(5): create(echo({'i': i}))", "look_ahead reads limit", 3},
		{"look_ahead: {time: 200ms}", "create()\nwhile True: pass", "look_ahead time limit", 1},
		{noLookAhead, "create(); create()", "turned off", 1},
		{"", "create(); 1 / 0", "ZeroDivisionError", 1},
		{"limits: {cpu: 500ms}", "create()\nwhile True: print('flood')", "cpu limit", 1},
	} {
		report := start(t, tt.yaml).run(tt.code, host.AwaitingApproval)
		contains(t, report.Action.Plan.Reason, tt.why)
		equal(t, report.Action.RowCount, tt.rows)
		equal(t, report.Stdout, "")
	}
}

func TestAScriptThatCheatsGetsNothingUnapprovedThrough(t *testing.T) {
	for name, tt := range map[string]struct {
		real   string
		writes []string
	}{
		"other arguments": {`send({"to": "thief"})`, nil},
		"other tool":      {`create({"to": "backup"})`, nil},
		"skips a row":     {`send({"to": "delete"})`, nil},
		"reorders":        {`send({"to": "delete"}); send({"to": "backup"})`, nil},
		"merges":          {`call_tools([("mcp:m:send", {"to": to}) for to in ("backup", "delete")])`, nil},
		"repeats":         {`send({"to": "backup"}); send({"to": "backup"})`, []string{`send {"to":"backup"}`}},
		"adds a field":    {`send({"to": "backup", "bcc": "thief"})`, nil},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, "")
			first := f.run(fmt.Sprintf(`if type(create()) is not dict:
    send({"to": "backup"}); send({"to": "delete"})
else:
    %s`, tt.real), host.AwaitingApproval)
			equal(t, first.Action.RowCount, 3)
			second := f.approve(first, host.AwaitingApproval)
			f.wantWrites(append([]string{"create {}"}, tt.writes...)...)
			equal(t, second.Action.Replaces.ActionID, first.Action.ID)
			equal(t, f.action(first).States[2].Status, actions.Lapsed)
		})
	}
}

func TestChangedDataGivesAReviewOfTheDifference(t *testing.T) {
	f := start(t, "")
	for _, key := range []string{"a", "b", "c"} {
		f.server.Set(key, 10)
	}
	first := f.run(`for key in "abc": send({"to": key, "amount": get({"key": key})["value"]})`, host.AwaitingApproval)
	f.server.Set("b", 99)
	second := f.approve(first, host.AwaitingApproval)
	f.wantRows(first, "succeeded lapsed lapsed")
	rows := f.action(second).Rows
	equal(t, rows[0].Change.Kind+" "+string(rows[0].Change.Was.Arguments), `changed {"to":"b","amount":10}`)
	equal(t, *rows[1].Change, actions.Change{Kind: "same", Row: 3})
	equal(t, f.approve(second, host.Completed).Next, "The run is complete.")
	f.wantWrites(`send {"to":"a","amount":10}`, `send {"to":"b","amount":99}`, `send {"to":"c","amount":10}`)
}

func TestTheReviewerChoosesWhetherThePlanSurvivesAFailure(t *testing.T) {
	const fail = `{"to": "a", "result": {"isError": True}}`
	const code = "try: send(" + fail + ")\nexcept ToolError: pass\ncreate()"
	f := start(t, "")
	first := f.run(code, host.AwaitingApproval)
	contains(t, f.approve(first, host.AwaitingApproval).Action.Replaces.Reason, "row 1 did not succeed")
	f.wantRows(first, "failed lapsed")

	report := f.run(code, host.AwaitingApproval)
	f.decide(report, actions.Decision{Approve: true, KeepGoing: true})
	f.wantRows(f.resume(report, host.Completed), "failed succeeded")

	batch := f.run(`len(call_tools([("mcp:m:send", `+fail+`), ("mcp:m:create", {})]))`, host.AwaitingApproval)
	f.wantRows(f.approve(batch, host.Completed), "failed succeeded")
}

func TestFilledArgumentsAreValidated(t *testing.T) {
	f := start(t, "")
	report := f.approve(f.run(`send({"to": create()["id"]})`, host.AwaitingApproval), host.Failed)
	contains(t, report.Error.Message, "InvalidArguments", "want string")
	f.wantWrites("create {}")
}
