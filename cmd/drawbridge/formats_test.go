//go:build unix

package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

var newSample = flag.String("new-sample", "", "write a state of today's formats to testdata/formats under this `name`, such as v5")

const (
	samples  = "../../testdata/formats"
	database = ".drawbridge/drawbridge.db"
)

// sampleSite has a server unless the sample is SQLite's. Its file is where that sample is to be put or found.
func sampleSite(t *testing.T, extension string) (_ *site, server *programs.Postgres, file string) {
	state := ".drawbridge"
	if extension == ".pgdump" {
		server = programs.StartPostgres(t)
		state, file = server.URL, server.Path("sample")
	}
	config, err := os.ReadFile(filepath.Join(samples, "drawbridge.yaml"))
	s := newSite(t, fmt.Sprintf("%sstate: %q\n", config, state))
	s.check(err)
	s.check(os.MkdirAll(filepath.Join(s.dir, ".drawbridge"), 0o700))
	s.write("key", "AGE-SECRET-KEY-1"+strings.Repeat("Q", 52)+"8H00W3\n") // all zeros, since it guards nothing
	return s, server, cmp.Or(file, filepath.Join(s.dir, database))
}

// writeSample leaves a run at its second action, which has been edited, with the first half carried out.
func writeSample(t *testing.T, name string) {
	s, server, file := sampleSite(t, filepath.Ext(name))
	code, err := os.ReadFile(filepath.Join(samples, "paused.py"))
	s.check(err)
	s.setSecret("sample", "a sample value")
	s.token("agent")
	report := s.script(3, string(code))
	s.approve(report.Action)
	report = decoded[host.Report](s, 3, "runs", "resume", report.RunID)
	s.run(0, "actions", "edit", report.Action.ID, "--row", "1", "--digest", report.Action.Digest, "--arguments", `{"to":"edited"}`)
	s.write("thread.py", "open('note', 'w').write('kept')")
	s.run(0, "run", "thread.py", "--thread", "t")
	if server != nil {
		server.Run("pg_dump", "--format", "custom", "--file", file, server.URL)
	}
	data, err := os.ReadFile(file)
	s.check(err)
	s.check(os.WriteFile(filepath.Join(samples, name), data, 0o600))
}

// Each sample holds a version of the database, the Arrow rows, the journal, the audit log, a secret and a thread.
func TestStoredStatesKeepOpening(t *testing.T) {
	if *newSample != "" {
		writeSample(t, *newSample+".db")
		writeSample(t, *newSample+".pgdump")
	}
	paths, _ := filepath.Glob(filepath.Join(samples, "v*"))
	if len(paths) == 0 {
		t.Fatal("there is no sample")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Setenv("XDG_CONFIG_HOME", t.TempDir()) // or the mark of an earlier test would show that the sample has been used
			s, server, file := sampleSite(t, filepath.Ext(path))
			data, err := os.ReadFile(path)
			s.check(err)
			s.check(os.WriteFile(file, data, 0o644))
			wantRecords := 9
			if filepath.Base(path) >= "v5" { // its script's first read was made again, and it has a second
				wantRecords += 2
			}
			if server != nil {
				server.Run("pg_restore", "--no-owner", "--dbname", server.URL, file)
				s.run(0, "state", "restored", "--complete")
				wantRecords++
			}
			contains(t, string(s.run(0, "threads", "get", "t", "note")), "kept")

			list := decoded[[]host.ActionSummary](s, 0, "actions", "list")
			records := decoded[[]audit.Record](s, 0, "audit", "list")
			if len(list) != 2 || len(records) != wantRecords {
				t.Fatalf("%d actions and %d audit records", len(list), len(records))
			}
			contains(t, string(s.run(0, "actions", "show", list[1].ID)), "Approved by lead", `Result: {"id":1,`)
			contains(t, string(s.run(0, "audit", "verify")), "receipts of 2 actions agree")
			contains(t, string(s.run(0, "audit", "list", "--search", "edited send")), "Edited by lead")
			contains(t, string(s.run(0, "tokens", "list")), "agent")
			pending := decoded[actions.Preview](s, 0, "actions", "show", list[0].ID)
			before := decoded[host.Report](s, 0, "runs", "show", pending.RunID)
			s.approve(&pending)
			after := decoded[host.Report](s, 0, "runs", "resume", pending.RunID)
			if !strings.HasPrefix(after.Stdout, before.Stdout) || before.Stdout == "" || after.Action.Counts[actions.Succeeded] != 2 {
				t.Errorf("it had printed %q, and went on to %+v", before.Stdout, after)
			}
			contains(t, string(s.run(0, "audit", "verify")), "is signed up to")
		})
	}
}
