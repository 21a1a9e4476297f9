//go:build unix

package main

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host"
)

var newSample = flag.String("new-sample", "", "write a state of today's formats to testdata/formats under this `name`")

const (
	samples  = "../../testdata/formats"
	database = ".drawbridge/drawbridge.db"
)

func sampleSite(t *testing.T) *site {
	config, err := os.ReadFile(filepath.Join(samples, "drawbridge.yaml"))
	s := newSite(t, string(config)+"state: .drawbridge\n")
	s.check(err)
	s.write("key", "AGE-SECRET-KEY-1"+strings.Repeat("Q", 52)+"8H00W3\n") // all zeros, since it guards nothing
	return s
}

// writeSample leaves a run at its second action, which has been edited, with the first half carried out.
func writeSample(t *testing.T, name string) {
	s := sampleSite(t)
	code, err := os.ReadFile(filepath.Join(samples, "paused.py"))
	s.check(err)
	s.setSecret("sample", "a sample value")
	s.token("agent")
	report := s.script(3, string(code))
	s.approve(report.Action)
	report = decoded[host.Report](s, 3, "runs", "resume", report.RunID)
	s.run(0, "actions", "edit", report.Action.ID, "--row", "1", "--digest", report.Action.Digest, "--arguments", `{"to":"edited"}`)
	s.check(os.WriteFile(filepath.Join(samples, name+".db"), []byte(s.read(database)), 0o600))
}

// Each sample holds a released version of the database, the Arrow rows, the journal, the audit log and a secret.
func TestStoredStatesKeepOpening(t *testing.T) {
	if *newSample != "" {
		writeSample(t, *newSample)
	}
	paths, _ := filepath.Glob(filepath.Join(samples, "*.db"))
	if len(paths) == 0 {
		t.Fatal("there is no sample")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			s := sampleSite(t)
			data, err := os.ReadFile(path)
			s.check(err)
			s.write(database, string(data))

			list := decoded[[]host.ActionSummary](s, 0, "actions", "list")
			records := decoded[[]audit.Record](s, 0, "audit", "list")
			if len(list) != 2 || len(records) != 9 {
				t.Fatalf("%d actions and %d audit records", len(list), len(records))
			}
			contains(t, string(s.run(0, "actions", "show", list[1].ID)), "Approved by lead", `Result: {"id":1,`)
			s.run(0, "audit", "verify")
			contains(t, string(s.run(0, "tokens", "list")), "agent")
			pending := decoded[actions.Preview](s, 0, "actions", "show", list[0].ID)
			before := decoded[host.Report](s, 0, "runs", "show", pending.RunID)
			s.approve(&pending)
			after := decoded[host.Report](s, 0, "runs", "resume", pending.RunID)
			if !strings.HasPrefix(after.Stdout, before.Stdout) || before.Stdout == "" || after.Action.Counts[actions.Succeeded] != 2 {
				t.Errorf("it had printed %q, and went on to %+v", before.Stdout, after)
			}
		})
	}
}
