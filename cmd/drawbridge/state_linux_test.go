package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

func TestAStateThatIsPutBackSendsNothingAgain(t *testing.T) {
	for _, database := range []string{"SQLite", "PostgreSQL"} {
		t.Run(database, func(t *testing.T) {
			state, folder, whileStopped := ".drawbridge", "", func(do func()) { do() }
			if database == "PostgreSQL" {
				server := programs.StartPostgres(t)
				state, folder = server.URL, server.Path("")
				whileStopped = func(do func()) {
					server.Stop("fast")
					do()
					server.Start()
				}
			}
			s := newSite(t, mockServer+fmt.Sprintf("state: %q\n", state))
			folder = cmp.Or(folder, filepath.Join(s.dir, state))
			backup := filepath.Join(s.dir, "copy")
			report := s.script(3, `for to in "abc": call_tool("mcp:m:send", {"to": to})`)
			s.approve(report.Action)
			whileStopped(func() { s.check(exec.Command("cp", "-a", folder, backup).Run()) })
			s.run(0, "runs", "resume", report.RunID)
			whileStopped(func() {
				s.check(os.RemoveAll(folder))
				s.check(exec.Command("cp", "-a", backup, folder).Run())
			})

			// The second has no mark, and learns from the first that the state has gone back.
			for _, env := range [][]string{nil, {"XDG_CONFIG_HOME=" + t.TempDir()}} {
				resume := s.command("runs", "resume", report.RunID)
				resume.Env = append(resume.Environ(), env...)
				out, _ := resume.CombinedOutput()
				contains(t, string(out), "drawbridge state restored")
			}
			contains(t, string(s.run(0, "state", "restored")), report.RunID)
			again := s.script(3, `call_tool("mcp:m:send", {"to": "d"})`)
			s.approve(again.Action)
			s.run(0, "runs", "resume", again.RunID)
			if ledger := s.read("ledger"); strings.Count(ledger, "send") != 4 {
				t.Errorf("the server has had:\n%s", ledger)
			}
		})
	}
}

// A limit on the size of files stands in for a disk with no room.
func TestAFullDiskIsReportedAndNothingHangs(t *testing.T) {
	s := newSite(t, mockServer+"state: .drawbridge\n")
	report := s.script(3, `call_tool("mcp:m:send", {"to": "a"})`)
	s.approve(report.Action)
	cfg, err := config.Load(filepath.Join(s.dir, "drawbridge.yaml"))
	s.check(err)
	holder, err := host.Open(t.Context(), cfg, host.Options{}) // which keeps the database's other files in place
	s.check(err)
	defer holder.Close()
	full := exec.Command("sh", "-c", `ulimit -f 0; exec drawbridge runs resume "$0"`, report.RunID)
	full.Dir = s.dir
	out, _ := full.CombinedOutput()
	contains(t, string(out), "its disk is full")

	s.run(0, "runs", "resume", report.RunID)
	if ledger := s.read("ledger"); strings.Count(ledger, "send") != 1 {
		t.Errorf("the server has had:\n%s", ledger)
	}
}

func TestAHostWithAFullDiskIsNotReady(t *testing.T) {
	f := newFleet(t, 1, false, "")
	n := f.nodes[0]
	readiness := func(want string) func() bool {
		return func() bool {
			_, text := f.ask(n, "admin", "GET /readyz", nil)
			return strings.Contains(string(text), want)
		}
	}
	eventually(t, "it is ready", readiness(`"ok"`))
	f.check(unix.Prlimit(n.cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Max: unix.RLIM_INFINITY}, nil))
	eventually(t, "it gives the cause", readiness("its disk is full"))
	f.check(unix.Prlimit(n.cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}, nil))
	eventually(t, "it is ready again", readiness(`"ok"`))
}

func TestARestoreDrillLeavesTheOriginalRunning(t *testing.T) {
	original, drill := newSite(t, mockServer+"state: .drawbridge\n"), newSite(t, mockServer+"state: .drawbridge\n")
	write := func(s *site) {
		report := s.script(3, `call_tool("mcp:m:send", {"to": "a"})`)
		s.approve(report.Action)
		s.run(0, "runs", "resume", report.RunID)
	}
	write(original)
	original.check(os.MkdirAll(filepath.Join(drill.dir, ".drawbridge"), 0o700))
	original.run(0, "state", "backup", filepath.Join(drill.dir, database))
	drill.run(0, "state", "restored")
	for _, s := range []*site{drill, original, drill} {
		write(s)
	}
}
