//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sys/unix"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/testdata/mock"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

// A fleet is host processes on one database, in front of the mock server.
type fleet struct {
	*site
	database *programs.Postgres // nil for SQLite
	upstream *mock.Server
	nodes    []*node
	tokens   map[string]string
	client   *http.Client
}

type node struct {
	cmd *exec.Cmd
	url atomic.Value
	log string
}

// newFleet starts its hosts at once, on a database that is empty.
func newFleet(t testing.TB, hosts int, onPostgres bool, yaml string) *fleet {
	if testing.Short() {
		t.Skip("-short leaves out the fleet")
	}
	f := &fleet{site: &site{t, t.TempDir(), ".drawbridge"}, upstream: mock.New(), tokens: map[string]string{},
		client: &http.Client{Timeout: time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: 256}}}
	if onPostgres {
		f.database = programs.StartPostgres(t)
		f.state = f.database.URL
	}
	f.write("drawbridge.yaml", fmt.Sprintf(`servers: {m: {url: %q, trust_annotations: true, allow_addresses: [loopback]}}
identities: {agent: {roles: [operator]}, second: {roles: [operator]}, lead: {roles: [reviewer]}, admin: {roles: [admin]}}
serve: {requests_per_minute: 100000000}
%s`, f.upstream.Listen(t), yaml))
	for i := range hosts {
		f.nodes = append(f.nodes, &node{log: fmt.Sprint("log", i)})
		f.launch(f.nodes[i])
	}
	t.Cleanup(func() {
		for _, n := range f.nodes {
			n.kill()
		}
	})
	for _, n := range f.nodes {
		f.await(n)
	}
	for _, name := range []string{"agent", "second", "lead", "admin"} {
		f.tokens[name] = f.token(name)
	}
	return f
}

func (f *fleet) launch(n *node) {
	log, err := os.Create(filepath.Join(f.dir, n.log))
	f.check(err)
	defer log.Close()
	n.cmd = f.command("serve", "--http", "127.0.0.1:0", "--log-level", "notice")
	n.cmd.Stderr = log
	f.check(n.cmd.Start())
}

func (f *fleet) await(n *node) {
	eventually(f, "a host is ready", func() bool {
		match := regexp.MustCompile(`address=(\S+)`).FindStringSubmatch(f.read(n.log))
		if strings.Contains(f.read(n.log), "drawbridge:") {
			f.Fatal(f.read(n.log))
		} else if match == nil {
			return false
		}
		n.url.Store("http://" + match[1])
		status, _ := f.ask(n, "", "GET /readyz", nil)
		return status == http.StatusOK
	})
}

func (n *node) kill() {
	_ = n.cmd.Process.Kill()
	_ = n.cmd.Wait()
}

// ask returns a status of 0 if there is no answer.
func (f *fleet) ask(n *node, who, route string, body any) (status int, text []byte) {
	method, path, _ := strings.Cut(route, " ")
	var data []byte
	if body != nil {
		data, _ = json.Marshal(body)
	}
	request, _ := http.NewRequestWithContext(f.Context(), method, n.url.Load().(string)+path, bytes.NewReader(data))
	request.Header.Set("Authorization", "Bearer "+f.tokens[who])
	response, err := f.client.Do(request)
	if err == nil {
		defer response.Body.Close()
		text, err = io.ReadAll(response.Body)
	}
	if err != nil {
		return 0, []byte(err.Error())
	}
	return response.StatusCode, text
}

// report takes any status if want is empty.
func (f *fleet) report(n *node, want host.Status, route string, body any) (report host.Report) {
	f.Helper()
	if status, text := f.ask(n, "agent", route, body); json.Unmarshal(text, &report) != nil || want != "" && report.Status != want {
		f.Fatalf("%s: want %s, got %d %.2000s\n%s", route, want, status, text, f.read(n.log))
	}
	return report
}

func (f *fleet) want(n *node, status int, part, who, route string, body any) {
	f.Helper()
	if got, text := f.ask(n, who, route, body); got != status || !strings.Contains(string(text), part) {
		f.Fatalf("%s: want %d with %q, got %d %.2000s", route, status, part, got, text)
	}
}

func (f *fleet) approveAt(n *node, action *actions.Preview) {
	f.Helper()
	f.want(n, 200, "decided", "lead", "POST /v1/actions/"+action.ID+"/approve", object{"digest": action.Digest})
}

func wait(run host.Report) string { return "GET /v1/runs/" + run.RunID + "?wait_seconds=40" }

// hold keeps the answer to the first call that has some text, until release is called.
func (f *fleet) hold(text string) (arrived <-chan struct{}, release func()) {
	came, released := make(chan struct{}), make(chan struct{})
	var first atomic.Bool
	f.upstream.OnCall(func(call mock.Call) bool {
		if strings.Contains(string(call.Arguments), text) && !first.Swap(true) {
			close(came)
			<-released
		}
		return true
	})
	release = sync.OnceFunc(func() { close(released) })
	f.Cleanup(release)
	return came, release
}

func TestARunMovesBetweenHosts(t *testing.T) {
	f := newFleet(t, 3, true, "runs: {lease: 1h}")
	first, second, third := f.nodes[0], f.nodes[1], f.nodes[2]
	f.report(first, host.Completed, "POST /v1/runs", object{"thread": "t", "code": "greeting = 'hello'"})
	paused := f.report(first, host.AwaitingApproval, "POST /v1/runs", object{"thread": "t", "code": `print("before"); call_tool("mcp:m:send", {"to": greeting})`})
	first.kill()
	f.approveAt(second, paused.Action)
	if done := f.report(third, host.Completed, wait(paused), nil); done.Stdout != "before\n" || fmt.Sprint(f.upstream.Writes()) != `[send {"to":"hello"}]` {
		t.Errorf("it printed %q, and wrote %v", done.Stdout, f.upstream.Writes())
	}

	// A host dies in the middle of a script, and its lease is far from over.
	arrived, _ := f.hold("middle")
	script := object{"code": `call_tool("mcp:m:echo", {"at": "middle"})`, "idempotency_key": "k"}
	go f.ask(second, "agent", "POST /v1/runs", script)
	<-arrived
	second.kill()
	f.report(third, host.Completed, "POST /v1/runs", script)
	f.run(0, "audit", "verify")
}

func TestAStalledHostCannotCarryOn(t *testing.T) {
	f := newFleet(t, 2, true, "runs: {lease: 3s}")
	stalled, successor := f.nodes[0], f.nodes[1]
	paused := f.report(stalled, host.AwaitingApproval, "POST /v1/runs", object{"code": `for to in "abc": call_tool("mcp:m:send", {"to": to})`})
	arrived, release := f.hold(`"b"`)
	successor.kill()
	f.approveAt(stalled, paused.Action)
	<-arrived
	f.check(stalled.cmd.Process.Signal(syscall.SIGSTOP))
	release()
	f.launch(successor)
	f.await(successor)
	eventually(t, "the row is unknown", func() bool {
		_, text := f.ask(successor, "agent", "GET /v1/runs/"+paused.RunID, nil)
		return strings.Contains(string(text), "awaiting_resolution")
	})
	f.want(successor, 200, "succeeded", "lead", "POST /v1/actions/"+paused.Action.ID+"/resolve", object{"row": 2, "succeeded": true})
	f.report(successor, host.Completed, wait(paused), nil)
	f.check(stalled.cmd.Process.Signal(syscall.SIGCONT))
	eventually(t, "it tells of its answer", func() bool { return strings.Contains(string(f.run(0, "audit", "list")), "late_answer") })
	f.report(stalled, host.Completed, "POST /v1/runs", object{"code": "1"})
	if len(f.upstream.Writes()) != 3 {
		t.Errorf("the server has had %v", f.upstream.Writes())
	}
}

func TestALockIsFreedWhenItsHostStopsReading(t *testing.T) {
	t.Parallel() // it mostly waits
	f := newFleet(t, 1, true, "")
	conn, err := pgconn.Connect(t.Context(), f.state+"&application_name=drawbridge")
	f.check(err)
	defer conn.Conn().Close()
	conn.Exec(t.Context(), `BEGIN; SELECT pg_advisory_xact_lock(1), repeat('x', 1000000) FROM generate_series(1, 200)`)
	for _, want := range []bool{true, false} {
		eventually(t, fmt.Sprint("held is ", want), func() (held bool) {
			f.check(programs.SQL(f.state, `SELECT EXISTS (SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND objid = 1)`, &held))
			return held == want
		})
	}
}

func TestCallsFailClosedAndTheHostRecovers(t *testing.T) {
	for _, onPostgres := range []bool{true, false} {
		t.Run(map[bool]string{true: "the database is away", false: "the disk is full"}[onPostgres], func(t *testing.T) {
			f := newFleet(t, 1, onPostgres, "")
			n := f.nodes[0]
			limitFiles := func(size uint64) {
				f.check(unix.Prlimit(n.cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil))
			}
			fail, mend := func() { limitFiles(0) }, func() { limitFiles(unix.RLIM_INFINITY) }
			if onPostgres {
				fail, mend = func() { f.database.Stop("immediate") }, f.database.Start
			}
			sending := f.report(n, host.AwaitingApproval, "POST /v1/runs", object{"code": `for to in "ab": call_tool("mcp:m:send", {"to": to})`})
			pending := f.report(n, host.AwaitingApproval, "POST /v1/runs", object{"code": `call_tool("mcp:m:send", {"to": "c"})`})
			arrived, release := f.hold(`"a"`)
			f.approveAt(n, sending.Action)
			<-arrived
			fail()
			release()
			f.want(n, 503, "database is unavailable", "agent", "POST /v1/runs", object{"code": `call_tool("mcp:m:echo")`})
			f.want(n, 503, "database is unavailable", "lead", "POST /v1/actions/"+pending.Action.ID+"/approve", object{"digest": pending.Action.Digest})
			if calls := f.upstream.Calls(); len(calls) != 1 {
				t.Fatalf("with no database, the server has had %s", calls)
			}
			mend()
			f.await(n)
			f.report(n, host.Completed, wait(sending), nil) // the answer that came meanwhile was not lost
			f.approveAt(n, pending.Action)
			f.report(n, host.Completed, wait(pending), nil)
			if f.run(0, "audit", "verify"); len(f.upstream.Writes()) != 3 {
				t.Errorf("the server has had %v", f.upstream.Writes())
			}
		})
	}
}

func TestANewerSchemaIsRefused(t *testing.T) {
	f := newFleet(t, 1, true, "")
	f.check(programs.SQL(f.state, `INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, TRUE)`))
	contains(t, string(f.run(1, "runs", "list", "--json")), "schema version 999", "upgrade Drawbridge")
	f.want(f.nodes[0], 503, "not ready", "", "GET /readyz", nil)
	f.want(f.nodes[0], 503, "upgrade Drawbridge", "agent", "POST /v1/runs", object{"code": "1"})
}

// This is the procedure of docs/fleet.md.
func TestBackupAndRestore(t *testing.T) {
	for _, onPostgres := range []bool{true, false} {
		t.Run(map[bool]string{true: "PostgreSQL", false: "SQLite"}[onPostgres], func(t *testing.T) {
			f := newFleet(t, 1, onPostgres, "limits: {pending_actions: 1000}")
			n := f.nodes[0]
			f.many(200, func(i int) { f.pause(i) }) // more than one transaction cancels
			f.report(n, host.Completed, "POST /v1/runs", object{"thread": "t", "code": "x = 5; open('f', 'w').write('kept')"})
			paused := f.report(n, host.AwaitingApproval, "POST /v1/runs", object{"code": `call_tool("mcp:m:send", {"to": "once"})`})
			if onPostgres {
				f.database.Run("pg_dump", "--format", "custom", "--file", "backup", f.state)
			} else {
				f.run(0, "state", "backup", "backup")
			}
			f.approveAt(n, paused.Action)
			f.report(n, host.Completed, wait(paused), nil)
			n.kill()

			restore := func() {
				if onPostgres {
					fresh := programs.NewDatabase(t, f.database.URL)
					f.database.Run("pg_restore", "--single-transaction", "--no-owner", "--dbname", fresh, "backup")
					f.write("drawbridge.yaml", strings.Replace(f.read("drawbridge.yaml"), f.state, fresh, 1))
					f.state = fresh
				} else {
					f.check(os.RemoveAll(filepath.Join(f.dir, ".drawbridge")))
					f.write(database, f.read("backup"))
				}
			}
			restore()
			contains(t, string(f.run(0, "state", "restored", "--complete")), "0 open runs")
			contains(t, string(f.run(0, "runs", "show", paused.RunID)), "awaiting_approval")

			restore()
			f.approve(paused.Action)
			contains(t, string(f.run(1, "runs", "resume", paused.RunID, "--json")), "drawbridge state restored")
			contains(t, string(f.run(0, "state", "restored")), paused.RunID, "201 open runs cancelled")
			f.launch(n)
			f.await(n)
			f.report(n, host.Cancelled, wait(paused), nil)
			f.want(n, 200, `"row":1,"status":"unknown"}`, "agent", "POST /v1/runs", object{"code": `call_tool("mcp:m:send", {"to": "once"})`})
			f.want(n, 200, `[5,"kept"]`, "agent", "POST /v1/runs", object{"thread": "t", "code": "x, open('f').read()"})
			if f.run(0, "audit", "verify"); len(f.upstream.Writes()) != 1 {
				t.Errorf("the server has had %v", f.upstream.Writes())
			}
		})
	}
}
