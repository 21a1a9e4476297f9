package host_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
)

const auditedTeam = `identities:
  agent: {roles: [operator]}
  Alice: {roles: [reviewer]}
  outsider: {roles: [reviewer], tenant: other}
tenants: {other: {}}`

// search returns the events of the matches, and a line for each trail.
func (f *fixture) searchAudit(s *host.Session, filter host.Filter) (events string, trails []string) {
	f.Helper()
	matches, err := s.SearchAudit(f.Context(), filter)
	f.check(err)
	var names []string
	for _, match := range matches {
		names = append(names, string(match.Event))
		for _, trail := range match.Trails {
			steps := []string{fmt.Sprint("row ", trail.Row)}
			for _, record := range trail.Records {
				steps = append(steps, record.Step())
			}
			trails = append(trails, strings.Join(steps, "; "))
		}
	}
	return strings.Join(names, " "), trails
}

func TestOneSearchAnswersTheAuditor(t *testing.T) {
	f := start(t, auditedTeam)
	report := f.run(`
create({"kind": "refund", "orderId": 5046})
create({"kind": "refund", "orderId": 5047})
send({"to": "Ørsted, parcel 9001"})`, host.AwaitingApproval)
	alice := f.as("Alice")
	for _, d := range []actions.Decision{{Skip: true, Rows: actions.RowSet{3}, Reason: "too early"}, {Approve: true}} {
		d.Digest = report.Action.Digest
		_, err := alice.Decide(t.Context(), report.Action.ID, d)
		f.check(err)
	}
	f.resume(report, host.Completed)

	const refund = "row 2; Asked for by agent; Approved by Alice; Sent, and succeeded"
	const skipped = "row 3; Asked for by agent; Skipped by Alice"
	for _, c := range []struct {
		filter host.Filter
		events string
		trails []string
	}{
		{host.Filter{Text: "Who approved the refund of order 5047, and when?"}, "decision", []string{refund}},
		{host.Filter{Text: "5047"}, "call decision execution", []string{refund}},
		{host.Filter{Text: "ALICE 5047"}, "decision", []string{refund}},
		{host.Filter{Text: "5047", Event: "execution"}, "execution", []string{refund}},
		{host.Filter{Text: "5047", Limit: 2}, "decision execution", []string{refund}},
		{host.Filter{Text: "5047", After: new(int64(0)), Limit: 2}, "call decision", []string{refund}},
		{host.Filter{Text: "ørsted"}, "call decision", []string{skipped}},
		{host.Filter{Text: "5046 5047"}, "decision", nil}, // no one row has both
		{host.Filter{Text: "approved 9001"}, "", nil},
		{host.Filter{Text: `5047" OR "x`}, "", nil},
		{host.Filter{Text: "5047", Until: time.Now().Add(-time.Hour)}, "", nil},
		{host.Filter{Tool: "mcp:m:send", Event: "decision"}, "decision", nil},
	} {
		events, trails := f.searchAudit(alice, c.filter)
		equal(t, []any{c.filter.Text, events, trails}, []any{c.filter.Text, c.events, c.trails})
	}

	events, _ := f.searchAudit(f.as("outsider"), host.Filter{Text: "5047"})
	equal(t, events, "")
	_, err := alice.SearchAudit(t.Context(), host.Filter{Text: "?!"})
	contains(t, err, "needs a word")
	_, err = alice.SearchAudit(t.Context(), host.Filter{Text: strings.Repeat("a ", 200)})
	contains(t, err, "at most 300")
}

func TestASearchFollowsAnEditAndACancellation(t *testing.T) {
	f := start(t, auditedTeam)
	report := f.run(`create({"order": 1})`, host.AwaitingApproval)
	alice := f.as("Alice")
	_, err := alice.Edit(t.Context(), report.Action.ID, host.Edit{Row: 1, Digest: report.Action.Digest, Arguments: []byte(`{"order":777}`)})
	f.check(err)
	_, err = alice.Cancel(t.Context(), report.RunID)
	f.check(err)

	events, trails := f.searchAudit(alice, host.Filter{Text: "who cancelled 777"})
	equal(t, events, "decision")
	equal(t, trails, []string{"row 1; Asked for by agent; Edited by Alice; Cancelled by Alice"})
}

func TestASearchFindsRecordsThatTookTheNumbersOfACutTail(t *testing.T) {
	f := start(t, "")
	f.run("echo({'word': 'first'}); echo({'word': 'second'})", host.Completed)
	f.searchAudit(f.Session, host.Filter{Text: "second"})
	f.tamper("DELETE FROM audit WHERE seq = 2")
	f.run("echo({'word': 'third'})", host.Completed)
	for text, want := range map[string]string{"first": "call", "second": "", "third": "call"} {
		events, _ := f.searchAudit(f.Session, host.Filter{Text: text})
		equal(t, events, want)
	}
}

func TestRunsAreFoundByErrorToolAndDate(t *testing.T) {
	f := start(t, "")
	failed := f.run("raise KeyError('Échec <50%> [a*] \\0')", host.Failed).RunID
	read := f.run("get()", host.Completed).RunID
	paused := f.run("create()", host.AwaitingApproval).RunID
	found := func(filter host.Filter) (ids []string) {
		runs, err := f.Runs(t.Context(), filter)
		f.check(err)
		for _, r := range runs {
			ids = append(ids, r.RunID)
		}
		return ids
	}
	for text, want := range map[string][]string{
		"keyerror": {failed}, "éCHEC <50%> [A*]": {failed}, "M:GET": {read}, "Create": {paused},
		"message": nil, "É*c": nil, "é.hec": nil, `\`: {failed}, "(": nil,
	} {
		equal(t, []any{text, found(host.Filter{Text: text})}, []any{text, want})
	}
	equal(t, len(found(host.Filter{Since: time.Now().Add(-time.Hour)})), 3)
	equal(t, len(found(host.Filter{Until: time.Now().Add(-time.Hour)})), 0)
}
