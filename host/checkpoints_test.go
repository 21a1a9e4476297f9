package host_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/note"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
)

// signed returns a fixture whose six records, from a read and an approved write, are signed.
func signed(t *testing.T, yaml string) *fixture {
	f := start(t, yaml)
	f.run("echo({'word': 'one'})", host.Completed)
	f.approve(f.run("get(); create()", host.AwaitingApproval), host.Completed)
	f.restart(yaml)
	return f
}

func (f *fixture) export(filter host.Filter) (lines []host.AuditLine) {
	f.Helper()
	f.check(f.ExportAudit(f.Context(), filter, func(line host.AuditLine) error {
		lines = append(lines, line)
		return nil
	}))
	return lines
}

// rehash makes a chain of the lines, as whoever rewrites a log would.
func rehash(lines []host.AuditLine) {
	for i := range lines {
		if i > 0 {
			lines[i].Prev = lines[i-1].Hash
		}
		lines[i].Hash = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, lines[i].Prev, "\n", lines[i].Seq, "\n", lines[i].Record)))
	}
}

func (f *fixture) rewriteChain() {
	lines := f.export(host.Filter{})
	lines[0].Record = strings.Replace(lines[0].Record, "one", "two", 1)
	rehash(lines)
	for _, l := range lines {
		f.tamper(fmt.Sprintf(`UPDATE audit SET prev = '%s', hash = '%s', record = '%s' WHERE seq = %d`, l.Prev, l.Hash, l.Record, l.Seq))
	}
}

// forgeRetention removes the records up to one, and appends the record that retention would have.
func (f *fixture) forgeRetention(upTo int) {
	lines := f.export(host.Filter{})
	forged := lines[len(lines)-1]
	forged.Seq++
	forged.Record = fmt.Sprintf(`{"time":"1970-01-01T00:00:00Z","event":"retention","digest":"%s"}`, lines[upTo-1].Head())
	lines = append(lines, forged)
	rehash(lines)
	forged = lines[len(lines)-1]
	f.tamper(fmt.Sprintf(`INSERT INTO audit VALUES (%d, '%s', '%s', 1, '%s', 0, '', '', '', '', 'retention', '');
		DELETE FROM audit WHERE seq <= %d`, forged.Seq, forged.Prev, forged.Hash, forged.Record, upTo))
}

func (f *fixture) wantBroken(proofs host.Proofs, want string) {
	f.Helper()
	_, err := f.host.VerifyAudit(f.Context(), proofs)
	if !errors.Is(err, host.ErrBroken) || !strings.Contains(err.Error(), want) {
		f.Fatalf("got %v, want a broken log with %q", err, want)
	}
}

func TestAKeeperCannotChangeTheLogUnseen(t *testing.T) {
	for name, c := range map[string]struct {
		yaml, want string
		tamper     func(*fixture)
	}{
		"a rewritten chain": {"", "record 6 is not what it was when it was signed", (*fixture).rewriteChain},
		"a cut tail":        {"", "it ends at record 5, and went on to 6", func(f *fixture) { f.tamper("DELETE FROM audit WHERE seq = 6") }},
		"an emptied log":    {"", "it ends at record 0", func(f *fixture) { f.tamper("DELETE FROM audit") }},
		"a false retention": {"", "keeps records for ever", func(f *fixture) { f.forgeRetention(2) }},
		"a new log that passes for the rest of the old": {
			"audit: {retain: 24h}", "record 6 has been removed sooner", func(f *fixture) { f.forgeRetention(6) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := signed(t, c.yaml)
			c.tamper(f)
			f.tamper("DELETE FROM checkpoints")
			f.wantBroken(host.Proofs{}, c.want)

			// The host signs on, and that does not make the change pass.
			f.restart(c.yaml)
			f.run("echo()", host.Completed)
			f.restart(c.yaml)
			f.tamper("DELETE FROM checkpoints")
			f.wantBroken(host.Proofs{}, "a host found that")
		})
	}
}

func TestAnAcceptedLogSaysSo(t *testing.T) {
	f := signed(t, "")
	f.isTampered = true
	contains(t, f.host.AcceptAudit(t.Context()), "nothing to accept")
	head := f.head()
	f.rewriteChain()
	f.check(f.host.AcceptAudit(t.Context()))

	v, err := f.host.VerifyAudit(t.Context(), host.Proofs{})
	f.check(err)
	contains(t, v.Findings(), "signed up to record 7", "its owner accepted it")
	f.wantBroken(host.Proofs{Heads: []string{head}}, "record 6 is not what it was")
}

func TestAStoredCheckpointCannotBeForged(t *testing.T) {
	f := signed(t, "")
	ofExport := f.export(host.Filter{After: new(int64(3))})[2].Checkpoint
	f.tamper("UPDATE checkpoints SET note = replace(note, 'first 1', 'first 2')")
	f.wantBroken(host.Proofs{}, "its checkpoint has been changed")
	f.tamper("UPDATE checkpoints SET note = '" + ofExport + "'")
	f.wantBroken(host.Proofs{}, "its checkpoint has been changed or replaced")
}

func TestAMachineWithAnotherKeyDoesNotClaimThatTheLogIsSigned(t *testing.T) {
	f := signed(t, "")
	key, err := f.host.AuditKey()
	f.check(err)
	for _, variable := range []string{"HOME", "XDG_CONFIG_HOME", "AppData"} {
		t.Setenv(variable, t.TempDir())
	}
	f.open("")

	v, err := f.host.VerifyAudit(t.Context(), host.Proofs{})
	f.check(err)
	contains(t, v.Findings(), "No key that is trusted here", "1 other key")
	f.tamper("DELETE FROM audit WHERE seq = 6")
	f.wantBroken(host.Proofs{Keys: []string{key}}, "it ends at record 5")
}

func TestAnAlteredReceiptIsReported(t *testing.T) {
	f := start(t, "")
	report := f.run("create(); create({'n': 2})", host.AwaitingApproval)
	f.decide(report, actions.Decision{Skip: true, Rows: actions.RowSet{2}, Reason: "no"})
	f.approve(report, host.Completed)
	f.tamper("CREATE TABLE rows_before AS SELECT * FROM action_rows")

	for change, want := range map[string]string{
		"decided_by = 'mallory' WHERE n = 1":                         `it names "mallory", and by record 4 that is`,
		"decided_by = 'mallory' WHERE n = 2":                         `row 2 of ` + report.Action.ID + ` differs from the audit log`,
		"decided_by = '' WHERE n = 1":                                `it names "", and by record 4`,
		"decided_at = decided_at - 1 WHERE n = 1":                    "the time or the digest",
		`votes = replace(votes, '"by":"', '"by":"not ') WHERE n = 1`: "the log has no approval by",
		"votes = 'null' WHERE n = 1":                                 "it lacks the vote of record 4",
		"status = 'rejected' WHERE n = 2":                            "it is rejected, and record 3 says skipped",
		"note = 'forged' WHERE n = 2":                                "its reason is not that of record 3",
		"status = 'failed' WHERE n = 1":                              "it is failed, and record 5 says succeeded",
		"status = 'approved', attempts = 0 WHERE n = 1":              "it is approved, and record 5 says succeeded",
		"status = 'approved' WHERE n = 2":                            "it is approved, and record 3 says skipped",
		"result = NULL WHERE n = 1":                                  "its receipt has been changed",
		"started_at = 1 WHERE n = 1":                                 "its receipt has been changed",
	} {
		f.tamper("UPDATE action_rows SET " + change)
		f.wantBroken(host.Proofs{}, want)
		f.tamper("DELETE FROM action_rows; INSERT INTO action_rows SELECT * FROM rows_before")
		f.head()
	}
	f.tamper("DELETE FROM action_rows WHERE n = 2")
	f.wantBroken(host.Proofs{}, "the log has 2 rows, and it has 1")
	f.tamper("UPDATE action_files SET data = substr(data, 1, 100), size = 0")
	f.wantBroken(host.Proofs{}, "its Arrow file has been changed")
}

func TestAnOpenRowCannotBeAlteredUnseen(t *testing.T) {
	const yaml = `policy: [{name: two, tools: ["mcp:m:create"], then: approve, quorum: 2}]
audit: {retain: 1ms}`
	f := start(t, yaml)
	report := f.run("create({'pay': 'harmless'})", host.AwaitingApproval)
	f.decide(report, actions.Decision{Approve: true})
	vote := f.action(report).States[0].Votes[0]
	f.tamper("CREATE TABLE rows_before AS SELECT * FROM action_rows")
	undo := func() { f.tamper("DELETE FROM action_rows; INSERT INTO action_rows SELECT * FROM rows_before") }

	f.tamper(fmt.Sprintf("UPDATE action_rows SET status = 'approved', decided_by = '%s', decided_at = %d, digest = '%s'",
		vote.By, vote.At.UnixMilli(), report.Action.Digest))
	f.wantBroken(host.Proofs{}, "by the log it is not decided")
	contains(t, f.host.PruneAudit(t.Context()), "differs from the audit log") // or pruning would remove the evidence
	undo()
	f.tamper("UPDATE action_rows SET votes = 'null'")
	f.wantBroken(host.Proofs{}, "it lacks the vote of record 2")
	undo()

	_, err := f.Cancel(t.Context(), report.RunID)
	f.check(err)
	undo()
	f.wantBroken(host.Proofs{}, "it is pending, and record 3 says cancelled")

	// Once the owner has accepted that, another difference still shows.
	f.check(f.host.AcceptAudit(t.Context()))
	v, err := f.host.VerifyAudit(t.Context(), host.Proofs{})
	f.check(err)
	contains(t, v.Findings(), "It differs from 1 action, which its owner has accepted")
	other := f.action(f.run("create({'pay': 'harmless'})", host.AwaitingApproval))
	other.Rows[0].Arguments = []byte(`{"pay":"everything"}`)
	swapped, err := other.Encode()
	f.check(err)
	literal := fmt.Sprintf("x'%x'", swapped)
	if f.onPostgres() {
		literal = fmt.Sprintf(`'\x%x'`, swapped)
	}
	f.tamper(fmt.Sprintf(`UPDATE action_files SET data = %s, size = 0, digest = '%s' WHERE action_id = '%s';
		UPDATE actions SET digest = '%[2]s' WHERE id = '%[3]s'`, literal, actions.Digest(swapped), other.ID))
	f.wantBroken(host.Proofs{}, other.ID+" differs from the audit log: its Arrow file is not the one")
}

func TestOnlyAnOldActionMayLackItsRecords(t *testing.T) {
	f := start(t, "audit: {retain: 1ms}")
	f.approve(f.run("create()", host.AwaitingApproval), host.Completed)
	eventually(t, "the log is pruned", func() bool {
		f.check(f.host.PruneAudit(t.Context()))
		return len(f.export(host.Filter{})) == 1
	})
	v, err := f.host.VerifyAudit(t.Context(), host.Proofs{})
	f.check(err)
	contains(t, v.Findings(), "no longer has the records of 1 older action")
	f.tamper("UPDATE actions SET created_at = created_at + 60000")
	f.wantBroken(host.Proofs{}, "no record of its being asked for")
}

func TestABrokenChainCannotBeAccepted(t *testing.T) {
	f := signed(t, "")
	f.tamper("UPDATE audit SET record = record || ' ' WHERE seq = 6")
	contains(t, f.host.AcceptAudit(t.Context()), "cannot be accepted", "record 6 has been changed")
	contains(t, f.ExportAudit(t.Context(), host.Filter{}, func(host.AuditLine) error { return nil }), "not signed: record 6 has been changed")
}

func TestAnExportIsVerifiedWithThePublicKeyAlone(t *testing.T) {
	f := signed(t, "")
	key, err := f.host.AuditKey()
	f.check(err)
	_, otherKey, err := note.GenerateKey(strings.NewReader(strings.Repeat("x", 32)), "drawbridge")
	f.check(err)
	verify := func(lines []host.AuditLine, key string) error {
		var text bytes.Buffer
		for _, line := range lines {
			f.check(json.NewEncoder(&text).Encode(line))
		}
		_, err := host.VerifyAuditExport(&text, key)
		return err
	}

	whole := f.export(host.Filter{})
	f.check(verify(whole, key))
	f.check(verify(f.export(host.Filter{After: new(int64(1)), Limit: 2}), key))
	contains(t, verify(whole, otherKey), "another key")
	contains(t, verify(whole[:5], key), "does not end in a checkpoint")
	contains(t, verify(whole[1:], key), "records 1 to 6 were signed, and the export has 2 to 6")
	contains(t, verify(slices.Delete(slices.Clone(whole), 2, 3), key), "record 3 has been removed, or left out by a filter")
	contains(t, f.ExportAudit(t.Context(), host.Filter{Event: "call"}, func(host.AuditLine) error { return nil }), "not signed", "left out by a filter")

	changed := slices.Clone(whole)
	changed[0].Record = strings.Replace(changed[0].Record, "one", "two", 1)
	contains(t, verify(changed, key), "record 1 has been changed")
	rehash(changed)
	contains(t, verify(changed, key), "not those that were signed")

	// The library that defines the form reads the checkpoint too.
	verifier, err := note.NewVerifier(key)
	f.check(err)
	opened, err := note.Open([]byte(whole[5].Checkpoint), note.VerifierList(verifier))
	f.check(err)
	contains(t, opened.Text, "head "+whole[5].Head())

	f.rewriteChain()
	contains(t, verify(f.export(host.Filter{}), key), "does not verify", "a host found that record 6 is not what it was")
}

func TestAWebhookGetsCheckpointsThatOutlastTheMachine(t *testing.T) {
	bodies := make(chan []byte, 10)
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.Header.Get("Webhook-Signature") != "" {
			bodies <- body
		}
	}))
	defer webhook.Close()
	f := signed(t, "audit: {notify: {witness: {webhook: "+webhook.URL+", secret: a-long-secret, allow_addresses: *lo}}}")
	f.serve()
	var message struct {
		Type string
		Data struct{ Note, Key string }
	}
	f.check(json.Unmarshal(<-bodies, &message))
	equal(t, message.Type, "audit.checkpoint")
	f.check(f.host.Close())

	for _, variable := range []string{"HOME", "XDG_CONFIG_HOME", "AppData"} {
		t.Setenv(variable, t.TempDir())
	}
	f.open("")
	f.tamper("DELETE FROM audit WHERE seq = 6; DELETE FROM checkpoints")
	proofs := host.Proofs{Checkpoints: []string{strings.ReplaceAll(message.Data.Note, "\n", "\r\n")}}
	_, err := f.host.VerifyAudit(t.Context(), proofs)
	contains(t, err, "give its public key too")
	proofs.Keys = []string{message.Data.Key}
	f.wantBroken(proofs, "it ends at record 5, and went on to 6")
}
