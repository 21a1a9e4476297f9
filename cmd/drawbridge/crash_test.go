package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/testdata/mock"
)

var (
	kills    = flag.Int("kills", 12, "how many times TestCrashes kills a host that is executing rows")
	killSeed = flag.Uint64("kill-seed", 1, "the seed of TestCrashes")
)

const crashRows = 40

const crashScript = `
for i in range(%d):
    call_tool("mcp:m:echo", {"i": i})
    try:
        call_tool("mcp:m:send", {"to": f"%d/{i + 1}"})
    except ToolError:
        pass
    print(i)`

// A crashTest kills hosts at random moments, and holds the state to the server's own ledger.
type crashTest struct {
	*site
	server *mock.Server
	url    string
	random *rand.Rand
	// writes gets a value for each write that arrives.
	writes chan struct{}

	kills, earlyKills, decisionKills int
	rows, arrived, notArrived        int
}

func TestCrashes(t *testing.T) {
	c := &crashTest{server: mock.New(), random: rand.New(rand.NewPCG(*killSeed, 0)), writes: make(chan struct{}, 2*crashRows)}
	c.url = c.server.Listen(t)
	c.site = newSite(t, "servers:\n  m: {url: "+c.url+", trust_annotations: true, allow_addresses: [loopback]}")
	var count atomic.Int64
	c.server.OnCall(func(call mock.Call) bool {
		if call.Name == "send" {
			c.writes <- struct{}{}
			time.Sleep(time.Duration(count.Add(1)%3) * 500 * time.Microsecond)
		}
		return true
	})
	for round := 0; c.kills < *kills; round++ {
		c.round(round)
	}
	t.Logf("%d kills while rows executed, %d more at any time from start-up, %d during a decision", c.kills, c.earlyKills, c.decisionKills)
	t.Logf("%d rows; %d unknown, of which %d had reached the server and %d had not", c.rows, c.arrived+c.notArrived, c.arrived, c.notArrived)
	if c.arrived+c.notArrived == 0 {
		t.Error("no kill fell between a claim and its outcome")
	}
}

func (c *crashTest) pause(most time.Duration) {
	time.Sleep(time.Duration(c.random.Int64N(int64(most))))
}

// kill starts a command, kills it once wait returns, and reports whether it was still running then.
func (c *crashTest) kill(wait func(exited <-chan struct{}), args ...string) bool {
	cmd := c.command(args...)
	stdin, err := cmd.StdinPipe() // serve stays while it is open
	c.check(err)
	defer stdin.Close()
	c.check(cmd.Start())
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	wait(exited)
	_ = cmd.Process.Kill()
	<-exited
	return !cmd.ProcessState.Exited()
}

func (c *crashTest) show(id string) actions.Preview {
	return decoded[actions.Preview](c.site, 0, "actions", "show", id)
}

func (c *crashTest) round(round int) {
	report := c.script(3, fmt.Sprintf(crashScript, crashRows, round))
	id, rejected := report.Action.ID, 1+c.random.IntN(crashRows)
	c.run(0, "actions", "reject", id, "--rows", strconv.Itoa(rejected), "--reason", "no")
	approve := []string{"actions", "approve", id, "--digest", report.Action.Digest, "--keep-going"}
	if c.kill(func(<-chan struct{}) { c.pause(30 * time.Millisecond) }, approve...) {
		c.decisionKills++
	}
	switch pending := c.show(id).Counts[actions.Pending]; pending {
	case crashRows - 1:
		c.run(0, approve...)
	case 0:
	default:
		c.Fatalf("half a decision was stored: %d rows are pending", pending)
	}

	for action := c.show(id); action.Status != actions.StatusDone; action = c.show(id) {
		for len(c.writes) > 0 {
			<-c.writes
		}
		args, early := []string{"runs", "resume", report.RunID}, c.random.IntN(8) == 0
		killed := c.kill(func(exited <-chan struct{}) {
			if early {
				c.pause(300 * time.Millisecond)
				return
			}
			for range 1 + c.random.IntN(4) {
				select {
				case <-c.writes:
				case <-exited:
				}
			}
			c.pause(5 * time.Millisecond)
		}, args...)
		if killed && early {
			c.earlyKills++
		} else if killed {
			c.kills++
		}
		c.check(c.server.Drain(c.url))
		c.inspect(round, id, rejected)
	}
	c.finish(round, report, rejected)
}

// received returns the rows of a round that reached the server. Each must come once, and in order.
func (c *crashTest) received(round int) (rows []int) {
	for _, call := range c.server.Calls("send") {
		var args struct{ To string }
		var r, n int
		c.check(json.Unmarshal(call.Arguments, &args))
		if _, err := fmt.Sscanf(args.To, "%d/%d", &r, &n); err != nil || r == round && len(rows) > 0 && n <= rows[len(rows)-1] {
			c.Fatalf("%s is a duplicate, out of order or not in a plan; before it came %v", call.Arguments, rows)
		} else if r == round {
			rows = append(rows, n)
		}
	}
	return rows
}

// inspect holds each row to the ledger, and settles the one that is unknown as a person would.
func (c *crashTest) inspect(round int, id string, rejected int) {
	received, action := c.received(round), c.show(id)
	if action.Counts[actions.Unknown] > 1 {
		c.Fatalf("%d rows are unknown at once", action.Counts[actions.Unknown])
	}
	for _, row := range action.Rows {
		arrived := slices.Contains(received, row.Row)
		switch {
		case row.Row == rejected && (row.Status != actions.Rejected || arrived):
			c.Fatalf("the rejected row %d is %s; it arrived: %v", row.Row, row.Status, arrived)
		case row.Row == rejected:
		case row.Status == actions.Unknown:
			if c.random.IntN(3) == 0 { // a new host must leave it alone
				c.run(3, "runs", "resume", action.RunID)
			}
			verdict := "--failed"
			if c.notArrived++; arrived {
				verdict, c.arrived, c.notArrived = "--succeeded", c.arrived+1, c.notArrived-1
			}
			c.run(0, "actions", "resolve", id, "--row", strconv.Itoa(row.Row), verdict)
		case !slices.Contains([]actions.RowStatus{actions.Approved, actions.Succeeded, actions.Failed}, row.Status), arrived != (row.Status == actions.Succeeded):
			c.Fatalf("row %d is %s; it arrived: %v", row.Row, row.Status, arrived)
		}
	}
}

func (c *crashTest) finish(round int, report host.Report, rejected int) {
	done := decoded[host.Report](c.site, 0, "runs", "resume", report.RunID)
	want := ""
	for i := range crashRows {
		want += fmt.Sprintln(i)
	}
	if done.Stdout != want || done.Action.ID != report.Action.ID {
		c.Fatalf("the run printed %q, and ended with %s", done.Stdout, done.Action.ID)
	}
	c.inspect(round, report.Action.ID, rejected)
	events := map[audit.Event]int{}
	for _, record := range decoded[[]audit.Record](c.site, 0, "audit", "list", "--run", report.RunID) {
		events[record.Event]++
	}
	if events[audit.Decision] != 2 || events[audit.Execution] != crashRows-1 {
		c.Fatalf("the audit log has %v", events)
	}
	c.rows += crashRows
}

// afterEffect has the replies of a server that has acted. None of them proves that it has not.
var afterEffect = []string{
	`"error":{"code":-32603,"message":"Internal error"}`,
	`"error":{"code":-32000,"message":"Connection closed"}`,
	`"error":{"code":-32001,"message":"Request timed out"}`,
	`"error":{"code":1,"message":"a code that nobody defined"}`,
	`"error":{"code":-32602,"message":"Invalid tools/call result: expected string"}`,
	`"result":{"isError":true,"content":[{"type":"text","text":"Output validation error: no id"}]}`,
	`"result":{"isError":true,"content":[{"type":"text","text":"MCP error -32000: Connection closed"}]}`,
	`"result":{"structuredContent":{"mean":NaN}}`,
	`"result":{"structuredContent":` + strings.Repeat("[", 2000) + strings.Repeat("]", 2000) + `}`,
	`"result":{"structuredContent":"` + strings.Repeat("x", 2000) + `"}`,
	`"result":{"structuredContent":"` + strings.Repeat("x", 4<<20) + `"}`,
	`"result":{"content":[`,
}

const retryScript = `
for i in range(%d):
    for attempt in range(3):
        try:
            call_tool("mcp:m:send", {"to": f"0/{i + 1}"})
            break
        except Exception:
            pass`

// TestCrashesWithARetryLoopUnderAnAllowRule has no review to stop a second try, so only the row's status can.
func TestCrashesWithARetryLoopUnderAnAllowRule(t *testing.T) {
	rows := 2 * len(afterEffect)
	c := &crashTest{server: mock.New(), random: rand.New(rand.NewPCG(*killSeed, 0))}
	c.writes = make(chan struct{}, 3*rows)
	c.url = c.server.Listen(t)
	c.site = newSite(t, "servers:\n  m: {url: "+c.url+", allow_addresses: [loopback]}\n"+
		"limits: {result: 1KiB}\npolicy: [{name: sends, tools: [mcp:m:send], then: allow}]")
	reply := filepath.Join(t.TempDir(), "reply")
	c.server.ReplyFrom(reply)
	c.server.OnCall(func(mock.Call) bool {
		kind := afterEffect[(len(c.server.Calls("send"))-1)%len(afterEffect)]
		c.writes <- struct{}{}
		return os.WriteFile(reply, []byte(`{"jsonrpc":"2.0","id":ID,`+kind+`}`), 0o600) == nil
	})

	report := c.script(3, fmt.Sprintf(retryScript, rows))
	state, early := filepath.Join(c.dir, ".drawbridge"), filepath.Join(c.dir, "early")
	for report.Status == host.AwaitingResolution {
		c.settleByLedger(report.Action.ID)
		if _, err := os.Stat(early); err != nil && c.state == ".drawbridge" {
			c.check(os.CopyFS(early, os.DirFS(state)))
		}
		// Each kind of reply is first seen by a host that lives to record it.
		if len(c.received(0)) >= len(afterEffect) {
			c.killAfterAWrite(report.RunID)
		}
		output, _ := c.command("runs", "resume", report.RunID, "--json").Output() // the report has the status
		report = host.Report{}
		c.check(json.Unmarshal(output, &report))
	}
	if received := c.received(0); report.Status != host.Completed || len(received) != rows {
		t.Errorf("the run is %s, and the server has had %v", report.Status, received)
	}

	// The state is put back to when nearly all of the writes were still to come.
	if c.state == ".drawbridge" {
		c.check(errors.Join(os.RemoveAll(state), os.Rename(early, state)))
		output, _ := c.command("runs", "resume", report.RunID).CombinedOutput()
		contains(t, string(output), "drawbridge state restored")
		if received := c.received(0); len(received) != rows {
			t.Errorf("after the rollback, the server has had %v", received)
		}
	}
}

func (c *crashTest) killAfterAWrite(runID string) {
	for len(c.writes) > 0 {
		<-c.writes
	}
	c.kill(func(exited <-chan struct{}) {
		select {
		case <-c.writes:
			c.pause(5 * time.Millisecond)
		case <-exited:
		}
	}, "runs", "resume", runID)
	c.check(c.server.Drain(c.url))
}

// settleByLedger settles an action's one row as a person would.
func (c *crashTest) settleByLedger(id string) {
	arguments := c.show(id).Rows[0].Arguments
	var asked struct{ To string }
	c.check(json.Unmarshal(arguments, &asked))
	verdict := "--failed"
	if slices.ContainsFunc(c.received(0), func(n int) bool { return asked.To == fmt.Sprint("0/", n) }) {
		verdict = "--succeeded"
	}
	c.run(0, "actions", "resolve", id, "--row", "1", verdict)
}
