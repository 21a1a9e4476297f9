//go:build unix

package main

import (
	"crypto/sha256"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

// changeState does what whoever can write the database could.
func (s *site) changeState(statement string) {
	s.Helper()
	if strings.HasPrefix(s.state, "postgres://") {
		s.check(programs.SQL(s.state, statement))
		return
	}
	db, err := sql.Open("sqlite", filepath.Join(s.dir, database))
	s.check(err)
	defer db.Close()
	_, err = db.Exec(statement)
	s.check(err)
}

func (s *site) wantFailure(part string, args ...string) {
	s.Helper()
	out, err := s.command(args...).CombinedOutput()
	contains(s, fmt.Sprint(string(out), err), part, "exit status 1")
}

func TestTheAuditorsCommands(t *testing.T) {
	s := newSite(t, mockServer+"identities: {agent: {roles: [operator]}, Alice: {roles: [reviewer]}}")
	report := s.script(3, `for order in 5046, 5047: call_tool("mcp:m:create", {"kind": "refund", "order_id": order})`)
	s.approve(report.Action)
	s.run(0, "runs", "resume", report.RunID)

	const question = "Who approved the refund of order 5047, and when?"
	contains(t, string(s.run(0, "audit", "list", "--search", question)), "Row 2 of "+report.Action.ID+", in "+report.RunID,
		"Asked for by agent (record 2)", "Approved by Alice (record 3)", "Sent, and succeeded (record 5)", `"order_id":5047`)
	contains(t, string(s.run(0, "audit", "list", "--search", "who wrote 5047")), "none has: wrote")
	contains(t, string(s.run(0, "audit", "verify")), "whole: 5 records", "signed up to record 5")

	// An auditor has only the file, perhaps as PowerShell saves it, and the public key.
	key := strings.TrimSpace(string(s.run(0, "audit", "key")))
	export := string(s.run(0, "audit", "export"))
	asSaved, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(export, "\n", "\r\n"))
	s.check(err)
	auditor := &site{TB: t, dir: t.TempDir()}
	for _, text := range []string{export, asSaved, export + "\n"} {
		auditor.write("log.jsonl", text)
		contains(t, string(auditor.run(0, "audit", "verify", "--export", "log.jsonl", "--key", key)), "signed up to record 5")
	}
	auditor.run(2, "audit", "verify", "--export", "log.jsonl")
	auditor.write("log.jsonl", strings.Replace(export, `{"seq":3,`, `{"record":"{}","seq":3,`, 1))
	auditor.wantFailure("line 3 is not one that", "audit", "verify", "--export", "log.jsonl", "--key", key)

	serving := s.listen()
	contains(t, serving.send(s.token("Alice"), "GET", "/v1/audit?search=refund+5047", nil), `"trails":[{"run_id":"`+report.RunID)
	s.check(serving.stop())

	s.changeState("UPDATE action_rows SET decided_by = 'mallory' WHERE n = 2")
	s.wantFailure(`row 2 of `+report.Action.ID+` differs from the audit log: it names "mallory"`, "audit", "verify")
	s.changeState("UPDATE action_rows SET decided_by = 'Alice' WHERE n = 2")

	last := decoded[host.AuditLine](s, 0, "audit", "export", "--limit", "1")
	rewritten := strings.Replace(last.Record, `"created"`, `"revoked"`, 1)
	s.changeState(fmt.Sprintf("UPDATE audit SET record = '%s', hash = '%x' WHERE seq = 6; DELETE FROM checkpoints",
		rewritten, sha256.Sum256(fmt.Append(nil, last.Prev, "\n6\n", rewritten))))
	s.wantFailure("record 6 is not what it was when it was signed", "audit", "verify")
	s.changeState("DELETE FROM audit WHERE seq = 6")
	s.wantFailure("it ends at record 5, and went on to 6", "audit", "verify")

	s.run(0, "audit", "accept")
	contains(t, string(s.run(0, "audit", "verify")), "its owner accepted it")
}

func TestAStoredExportKeepsVerifying(t *testing.T) {
	key, err := os.ReadFile(filepath.Join(samples, "export-1.key"))
	s := &site{TB: t, dir: samples}
	s.check(err)
	contains(t, string(s.run(0, "audit", "verify", "--export", "export-1.jsonl", "--key", strings.TrimSpace(string(key)))), "is signed up to")
}
