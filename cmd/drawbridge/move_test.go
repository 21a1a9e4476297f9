//go:build unix

package main

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

var moveKills = flag.Int("move-kills", 12, "how many moves TestAStateMovesThereAndBack kills")

// A movingSite has a state with a paused run, an approved one, a thread, a secret and a token.
type movingSite struct {
	*site
	places           [2]string // the first is where the state is
	paused, approved host.Report
	token            string
}

func newMovingSite(t *testing.T) *movingSite {
	if testing.Short() {
		t.Skip("-short leaves out moves")
	}
	s := &movingSite{site: &site{TB: t, dir: t.TempDir()}}
	s.places = [2]string{filepath.Join(s.dir, "state"), programs.StartPostgres(t).URL}
	s.use(s.places[0])

	s.setSecret("m", "a secret value")
	s.token = s.site.token("agent")
	s.write("thread.py", "kept = 41\nopen('empty', 'w').close()\nopen('bytes', 'wb').write(bytes(range(256)) * 9000)")
	s.run(0, "run", "thread.py", "--thread", "t")
	s.script(0, `call_tools([("mcp:m:echo", {"n": i, "text": "é\0"}) for i in range(500)])`)
	s.paused = s.script(3, `print("asked"); call_tool("mcp:m:send", {"to": "paused"})`)
	s.approved = s.script(3, `call_tool("mcp:m:send", {"to": "approved"})`)
	s.approve(s.approved.Action)
	return s
}

func (s *movingSite) use(place string) {
	s.state = place
	s.write("drawbridge.yaml", `secrets: {key_file: key}
identities: {agent: {roles: [operator]}, lead: {roles: [reviewer]}}
limits: {calls_per_minute: 10000}
servers: {m: {command: mock, env: {MOCK_MODE: plain, MOCK_LEDGER: ledger, KEY: "${secret:m}"}, trust_annotations: true}}`)
}

// findState fails unless exactly one place can be opened, whichever is tried first. It goes on with that one.
func (s *movingSite) findState() (hasMoved bool) {
	s.Helper()
	var usable []int
	for _, i := range rand.Perm(2) {
		s.use(s.places[i])
		out, err := s.command("runs", "list").CombinedOutput()
		switch {
		case err != nil:
			contains(s, string(out), "move")
		case bytes.Contains(out, []byte(s.paused.RunID)):
			usable = append(usable, i)
		default:
			contains(s, string(out), "No runs.") // the move had not touched it
		}
	}
	if len(usable) != 1 {
		s.Fatalf("the state can be used in the places %v of %v", usable, s.places)
	}
	if usable[0] == 1 {
		slices.Reverse(s.places[:])
	}
	s.use(s.places[0])
	return usable[0] == 1
}

func TestAStateMovesThereAndBack(t *testing.T) {
	s := newMovingSite(t)
	before := decoded[[]audit.Record](s.site, 0, "audit", "list")

	for _, notAPlace := range []string{"host=db password=hunter2", "postgress://me:hunter2@db/x", ""} {
		out, err := s.command("state", "move", notAPlace).CombinedOutput()
		if statusOf(err) != 2 || bytes.Contains(out, []byte("hunter2")) {
			t.Errorf("%q: %v: %s", notAPlace, err, out)
		}
	}
	serving := s.listen()
	out, _ := s.command("state", "move", s.places[1]).CombinedOutput()
	contains(t, string(out), "another process has", "stop every host")
	s.check(serving.stop()) // which has carried out the approved run, or left it to the next host

	moves := 0
	var took time.Duration
	for range 2 {
		start := time.Now()
		out, err := s.command("state", "move", s.places[1]).CombinedOutput()
		took = max(took, time.Since(start))
		contains(t, fmt.Sprint(string(out), err), "audit: copied", "The state is now in", "is retired", "<nil>")
		contains(t, string(s.run(0, "state", "move", s.places[1])), "The state is now in") // which copies nothing
		if !s.findState() {
			t.Fatal("the state has not moved")
		}
		moves++
		contains(t, string(s.run(0, "audit", "list", "--search", "echo 499")), `"n":499`)
	}

	for range *moveKills {
		move := s.command("state", "move", s.places[1])
		s.check(move.Start())
		time.Sleep(rand.N(took))
		_ = move.Process.Kill()
		_ = move.Wait()
		if s.findState() {
			moves++
		}
	}
	t.Logf("%d of %d killed moves had been decided", moves-2, *moveKills)

	after := decoded[[]audit.Record](s.site, 0, "audit", "list")
	if moved := decoded[[]audit.Record](s.site, 0, "audit", "list", "--event", "restoration"); len(moved) != moves {
		t.Errorf("%d moves have %d records", moves, len(moved))
	}
	if !slices.Equal(before, after[:len(before)]) {
		t.Error("the audit log has changed")
	}

	s.approve(s.paused.Action)
	for _, report := range []host.Report{s.paused, s.approved} {
		if ended := decoded[host.Report](s.site, 0, "runs", "resume", report.RunID); ended.Action.Counts[actions.Succeeded] != 1 {
			t.Errorf("the run ended as %+v", ended)
		}
	}
	if ledger := s.read("ledger"); strings.Count(ledger, "paused") != 1 || strings.Count(ledger, "approved") != 1 {
		t.Errorf("the server has had:\n%s", ledger)
	}
	s.write("thread.py", "print(kept + 1, open('empty').read() == '', open('bytes', 'rb').read() == bytes(range(256)) * 9000)")
	contains(t, string(s.run(0, "run", "thread.py", "--thread", "t")), "42 True True")
	contains(t, s.listen().send(s.token, http.MethodGet, "/v1/runs?search=M:SEND", nil), s.paused.RunID)
	contains(t, string(s.run(0, "audit", "verify")), "is signed up to", "receipts of 2 actions agree")
}
