package host_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
)

func (f *fixture) head() string {
	f.Helper()
	v, err := f.host.VerifyAudit(f.Context(), host.Proofs{})
	f.check(err)
	return v.Head
}

func TestVerifyFindsTampering(t *testing.T) {
	for want, statement := range map[string]string{
		"record 2 has been changed":       `UPDATE audit SET record = replace(record, 'succeeded', 'refused') WHERE seq = 2`,
		"record 3 has been removed":       `DELETE FROM audit WHERE seq = 3`,
		"before 2 have been removed":      `DELETE FROM audit WHERE seq = 1`,
		"record 2 has been changed or mo": `UPDATE audit SET seq = 100 + seq WHERE seq IN (2, 3); UPDATE audit SET seq = 105 - seq WHERE seq > 100`,
		"by which record 4 is found":      `UPDATE audit SET tenant = 'elsewhere' WHERE seq = 4`,
		"ends at record 3":                `DELETE FROM audit WHERE seq > 3`,
		"ends at record 0":                `DELETE FROM audit`,
	} {
		f := start(t, "")
		f.run("for i in range(5): echo({'i': i})", host.Completed)
		head := f.head()
		f.tamper(statement)
		if _, err := f.host.VerifyAudit(t.Context(), host.Proofs{Heads: []string{head}}); !errors.Is(err, host.ErrBroken) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", statement, err)
		}
	}
}

func TestATailThatWasWrittenAnewNeedsTheOldHead(t *testing.T) {
	f := start(t, "")
	f.run("echo(); get()", host.Completed)
	head := f.head()
	f.tamper("DELETE FROM audit WHERE seq = 2")
	f.run("echo(); echo()", host.Completed)
	f.head()
	_, err := f.host.VerifyAudit(t.Context(), host.Proofs{Heads: []string{head}})
	contains(t, err, "record 2 is not what it was")
}

func TestRetentionKeepsTheChainVerifiable(t *testing.T) {
	f := start(t, "audit: {retain: 1h}")
	f.run("echo()", host.Completed)
	f.run("echo()", host.Completed)
	f.check(f.host.PruneAudit(t.Context()))
	head := f.head()
	equal(t, head[:2], "2:")

	f.restart("audit: {retain: 1ms}")
	time.Sleep(5 * time.Millisecond)
	f.check(f.host.PruneAudit(t.Context()))
	f.run("get()", host.Completed)
	v, err := f.host.VerifyAudit(t.Context(), host.Proofs{})
	f.check(err)
	equal(t, []int64{v.First, v.Records}, []int64{3, 2})
	_, err = f.host.VerifyAudit(t.Context(), host.Proofs{Heads: []string{head}})
	contains(t, err, "retention has removed record 2")
	f.tamper("DELETE FROM audit WHERE seq = 3")
	_, err = f.host.VerifyAudit(t.Context(), host.Proofs{})
	contains(t, err, "not by retention")
	contains(t, f.host.PruneAudit(t.Context()), "broken")
}

func TestAWriteIsNotSentIfItCannotBeAudited(t *testing.T) {
	f := start(t, "")
	report := f.run("create()", host.AwaitingApproval)
	f.decide(report, actions.Decision{Approve: true})
	mend := f.refuseWrites("INSERT ON audit", "TRUE")
	f.wantRows(f.resume(report, host.Running), "approved")
	f.wantWrites()
	contains(t, f.run("print(echo())", host.Failed).Error.Message, "disk full")
	mend()
	f.restart("")
	f.resume(report, host.Completed)
	equal(t, f.head()[:2], "3:")
}

func TestAuditFiltersAndTheDocumentedHash(t *testing.T) {
	f := start(t, "")
	f.run("echo()", host.Completed)
	time.Sleep(2 * time.Millisecond)
	between := time.Now()
	report := f.approve(f.run("get(); create()", host.AwaitingApproval), host.Completed)
	for want, filter := range map[string]host.Filter{
		"1": {Until: between}, "23456": {Since: between}, "46": {ActionID: report.Action.ID, Limit: 2}, "4": {Event: "decision"},
		"346": {Tool: "mcp:m:create"}, "12356": {Actor: "agent"}, "56": {Limit: 2}, "12": {After: new(int64(0)), Limit: 2}, "23": {After: new(int64(1)), Limit: 2},
	} {
		got := ""
		err := f.ExportAudit(t.Context(), filter, func(l host.AuditLine) error {
			got += fmt.Sprint(l.Seq)
			equal(t, l.Hash, fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, l.Prev, "\n", l.Seq, "\n", l.Record))))
			return nil
		})
		equal(t, got, want)
		hasGaps := int(want[len(want)-1]-want[0]) != len(want)-1
		equal(t, []bool{err != nil, errors.Is(err, host.ErrUnsigned)}, []bool{hasGaps, hasGaps})
	}
}
