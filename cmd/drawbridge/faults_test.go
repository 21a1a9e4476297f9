//go:build linux

package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/testdata/mock"
)

var (
	faultWrites = flag.Int("writes", 600, "how many approved writes TestFaults puts through its fleet")
	faultSeed   = flag.Uint64("fault-seed", 1, "the seed of TestFaults")
)

// Each plan has one row that is rejected, and is followed by one that nobody decides.
const faultRows, faultLease = 51, 2 * time.Second

const faultScript = `
for i in range(1, %d + 1):
    call_tool("mcp:m:echo", {"i": i})
    try:
        call_tool("mcp:m:send", {"to": f"%d/{i}"})
    except ToolError:
        pass
    print(i)`

// A faultTest plays agents and reviewers, who know no better than to ask any host again.
type faultTest struct {
	*fleet
	deadline time.Time
	// stalled is held while a host that is stopped may yet send a row that it has claimed.
	stalled  sync.RWMutex
	received sync.Map // how often, by recipient
	writes   chan struct{}
}

func TestFaults(t *testing.T) {
	f := &faultTest{fleet: newFleet(t, 3, true, fmt.Sprintf("runs: {lease: %s}\nlimits: {pending_actions: 100000}", faultLease)), writes: make(chan struct{}, 1)}
	f.client.Timeout, f.deadline = 3*time.Second, time.Now().Add(5*time.Minute+time.Duration(*faultWrites)*200*time.Millisecond)
	f.upstream.OnCall(func(call mock.Call) bool {
		var args struct{ To string }
		if _ = json.Unmarshal(call.Arguments, &args); call.Name == "send" {
			if _, again := f.received.LoadOrStore(args.To, true); again {
				t.Errorf("%s was sent twice", args.To)
			}
			select {
			case f.writes <- struct{}{}:
			default:
			}
			time.Sleep(2 * time.Millisecond)
		}
		return true
	})
	began, plans := time.Now(), make([]string, (*faultWrites+faultRows-2)/(faultRows-1))
	var next atomic.Int64
	var working sync.WaitGroup
	for range 4 {
		working.Go(func() {
			for plan := int(next.Add(1)) - 1; plan < len(plans) && !t.Failed(); plan = int(next.Add(1)) - 1 {
				plans[plan] = f.carryOut(plan)
			}
		})
	}
	done := make(chan struct{})
	go func() {
		working.Wait()
		close(done)
	}()
	defer working.Wait()
	faults := f.disturb(done)
	t.Logf("%v in %s", faults, time.Since(began).Round(time.Second))
	if !t.Failed() {
		f.account(plans)
	}
}

// disturb brings a fault after every few writes, and each kind once before any comes again.
func (f *faultTest) disturb(done <-chan struct{}) map[string]int {
	random, counts := rand.New(rand.NewPCG(*faultSeed, 0)), map[string]int{}
	for {
		kinds := []string{"SIGKILL", "SIGKILL", "SIGSTOP past the lease", "short SIGSTOP", "database restart", "database crash"}
		for _, i := range random.Perm(len(kinds)) {
			for range 20 + random.IntN(80) {
				select {
				case <-f.writes:
				case <-done:
					return counts
				}
			}
			time.Sleep(time.Duration(random.IntN(5000)) * time.Microsecond)
			n, kind := f.nodes[random.IntN(len(f.nodes))], kinds[i]
			switch counts[kind]++; {
			case kind == "SIGKILL":
				n.kill()
				f.launch(n)
				f.await(n)
			case strings.Contains(kind, "SIGSTOP"):
				f.stalled.Lock()
				f.check(n.cmd.Process.Signal(syscall.SIGSTOP))
				time.Sleep(map[bool]time.Duration{true: faultLease / 3, false: 2 * faultLease}[kind == "short SIGSTOP"])
				f.check(n.cmd.Process.Signal(syscall.SIGCONT))
				f.stalled.Unlock()
			default:
				f.database.Stop(map[bool]string{true: "immediate", false: "fast"}[kind == "database crash"])
				f.database.Start()
			}
		}
	}
}

// insist repeats a request until some host answers it for good.
func (f *faultTest) insist(who, route string, body, into any) {
	for !f.Failed() {
		switch status, text := f.ask(f.nodes[rand.IntN(len(f.nodes))], who, route, body); {
		case status == 200:
			_ = json.Unmarshal(text, into)
			return
		case status == 409: // an earlier try got through
			return
		case status != 0 && status != 503, time.Now().After(f.deadline):
			f.Errorf("%s: %d %s", route, status, text)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func (f *faultTest) carryOut(plan int) (actionID string) {
	var report host.Report
	f.insist("agent", "POST /v1/runs", object{"code": `call_tool("mcp:m:send", {"to": "undecided"})`, "idempotency_key": fmt.Sprint("u", plan)}, &report)
	f.insist("agent", "POST /v1/runs", object{"code": fmt.Sprintf(faultScript, faultRows, plan), "idempotency_key": fmt.Sprint(plan)}, &report)
	for id := report.RunID; report.Status != host.Completed && !f.Failed(); {
		switch {
		case report.Status == host.AwaitingApproval && actionID == "":
			actionID = report.Action.ID
			f.insist("lead", "POST /v1/actions/"+actionID+"/reject", object{"rows": strconv.Itoa(1 + plan%faultRows), "reason": "no"}, nil)
			f.insist("lead", "POST /v1/actions/"+actionID+"/approve", object{"digest": report.Action.Digest, "keep_going": true}, nil)
		case report.Status == host.AwaitingResolution:
			f.settle(plan, actionID)
		case strings.Contains(report.Next, "Several hosts"):
			_ = f.command("runs", "resume", id).Run() // the loop looks again
		case report.Status != host.Running, time.Now().After(f.deadline):
			f.Errorf("plan %d is %s: %+v", plan, report.Status, report.Error)
		}
		report = host.Report{}
		f.insist("agent", "GET /v1/runs/"+id+"?wait_seconds=0.5", nil, &report)
	}
	if strings.Count(report.Stdout, "\n") != faultRows && !f.Failed() {
		f.Errorf("plan %d printed %q", plan, report.Stdout)
	}
	return actionID
}

func (f *faultTest) arrived(plan, row int) bool {
	_, found := f.received.Load(fmt.Sprint(plan, "/", row))
	return found
}

// settle looks at the server, as a person would. It believes a "no" only once no host is stopped.
func (f *faultTest) settle(plan int, actionID string) {
	var action actions.Preview
	f.insist("lead", "GET /v1/actions/"+actionID, nil, &action)
	for _, row := range action.Rows {
		if row.Status != actions.Unknown {
			continue
		} else if !f.arrived(plan, row.Row) {
			f.stalled.RLock()
			time.Sleep(time.Second)
			f.stalled.RUnlock()
		}
		f.insist("lead", "POST /v1/actions/"+actionID+"/resolve", object{"row": row.Row, "succeeded": f.arrived(plan, row.Row)}, nil)
	}
}

// account holds every row to the server's ledger and the audit log.
func (f *faultTest) account(plans []string) {
	counts, records := map[string]int{}, map[string]int{}
	for _, record := range decoded[[]audit.Record](f.site, 0, "audit", "list", "--event", "execution") {
		records[record.ActionID+"/"+record.Rows]++
	}
	for plan, id := range plans {
		var action actions.Preview
		f.insist("lead", "GET /v1/actions/"+id, nil, &action)
		for _, row := range action.Rows {
			state, rejected := string(row.Status), row.Row == 1+plan%faultRows
			if row.Receipt != nil && row.Receipt.SettledBy != "" {
				state = "unknown, then " + state
			}
			counts[state]++
			if rejected != (row.Status == actions.Rejected) || f.arrived(plan, row.Row) != (row.Status == actions.Succeeded) ||
				!rejected && (records[fmt.Sprint(id, "/", row.Row)] != 1 || row.Status != actions.Succeeded && state != "unknown, then failed") {
				f.Errorf("row %d of plan %d is %s (%s); it arrived: %v", row.Row, plan, state, row.Note, f.arrived(plan, row.Row))
			}
		}
	}
	if sent := len(f.upstream.Writes()); sent != counts["succeeded"]+counts["unknown, then succeeded"] || counts["rejected"] != len(plans) {
		f.Errorf("the server has had %d writes", sent)
	}
	f.Logf("rows: %v", counts)
	f.Logf("%s", f.run(0, "audit", "verify"))
}
