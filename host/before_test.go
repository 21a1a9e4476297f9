package host_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/display"
	"github.com/drawbridge/drawbridge/testdata/mock"
)

const declaredBefore = `    tools: {update_ticket: {before: {tool: get_ticket, arguments: {id: $arguments.id}}}}`

// startDesk takes more YAML, whose lines indented by four spaces belong to the server "desk".
func startDesk(t testing.TB, tickets int, yaml string) (*fixture, *mock.Tickets) {
	desk := mock.ServeTickets(t, tickets)
	return start(t, fmt.Sprintf("  desk:\n    url: %s\n    trust_annotations: true\n    allow_addresses: *lo\n%s", desk.URL, yaml)), desk
}

func closing(ids string) string {
	return `for n in ` + ids + `: call_tool("mcp:desk:update_ticket", {"id": n, "status": "closed"})`
}

const listing = `ids = [t["id"] for t in call_tool("mcp:desk:list_tickets")["tickets"]]` + "\n"

// effectsFor returns the effects of a run's latest action as plain text.
func (f *fixture) effectsFor(s *host.Session, report *host.Report) string {
	f.Helper()
	review, err := s.Review(f.Context(), report.Action.ID)
	f.check(err)
	var text strings.Builder
	for n := range len(review.Rows) {
		display.Effect(&text, review.Effects[n+1], "")
	}
	return text.String()
}

func TestADeclaredReadIsMadeForTheReviewAndAgainAtTheClaim(t *testing.T) {
	f, desk := startDesk(t, 4, declaredBefore)
	first := f.run(closing("[1, 2, 3, 4]"), host.AwaitingApproval)
	contains(t, f.effectsFor(f.Session, first), `ticket 2 "Trouble 2" (from get_ticket on desk {"id":2}, which the owner has declared)`)

	desk.SetStatus(2, "escalated")
	desk.SetStatus(4, "escalated")
	second := f.approve(first, host.AwaitingApproval)
	f.wantRows(second, "succeeded pending approved pending")
	contains(t, f.effectsFor(f.Session, second), `status: "escalated" → "closed"`)
	equal(t, desk.Status(2), "escalated")
	_, err := f.Decide(t.Context(), first.Action.ID, actions.Decision{Approve: true, Digest: first.Action.Digest})
	equal(t, errors.Is(err, host.ErrConflict), true)

	desk.SetStatus(2, "changed once more")
	f.decide(second, actions.Decision{Approve: true, AsShown: true})
	f.wantRows(f.resume(second, host.Completed), "succeeded succeeded succeeded succeeded")
	equal(t, desk.Status(2), "closed")
}

func TestTwoWritesToOneRecordTakeOneReview(t *testing.T) {
	f, desk := startDesk(t, 1, declaredBefore)
	report := f.run(closing("[1]")+"\n"+`call_tool("mcp:desk:update_ticket", {"id": 1, "status": "open"})`, host.AwaitingApproval)
	shown := f.effectsFor(f.Session, report)
	contains(t, shown, "since row 1 writes to it first")
	equal(t, strings.Contains(shown, "Changes nothing"), false)
	f.approve(report, host.Completed)
	equal(t, desk.Status(1), "open")
}

func TestADeclaredReadGoesThroughTheGate(t *testing.T) {
	f, desk := startDesk(t, 2, `    tools: {update_ticket: {before: {tool: delete_ticket, arguments: {id: $arguments.id}}}}`)
	contains(t, f.effectsFor(f.Session, f.run(closing("[1]"), host.AwaitingApproval)), "could not be read: the read needs an approval")
	equal(t, desk.Status(1), "open")
	inspection, err := f.Inspect(t.Context())
	f.check(err)
	contains(t, fmt.Sprint(inspection.Servers), "cannot be read by delete_ticket, which is gated",
		"delete_ticket: {before: {tool: get_ticket, arguments: {id: $arguments.id}}}")

	f, _ = startDesk(t, 2, "    deny: [get_ticket]\n"+declaredBefore)
	contains(t, f.effectsFor(f.Session, f.run(closing("[1]"), host.AwaitingApproval)), "is denied by the owner's config")
}

func TestRowsWithNoScriptHaveEffectsThatFollowAnEdit(t *testing.T) {
	f, desk := startDesk(t, 2, declaredBefore)
	desk.SetStatus(2, "new")
	request := actions.Request{IdempotencyKey: "k", Rows: rows("mcp:desk:update_ticket", `{"id":1,"status":"closed"}`)}
	report, err := f.ExecuteAction(t.Context(), request)
	f.check(err)
	contains(t, f.effectsFor(f.Session, report), `"open" → "closed"`)
	edit := host.Edit{Row: 1, Digest: report.Action.Digest, Arguments: []byte(`{"id":2,"status":"held"}`)}
	_, err = f.Edit(t.Context(), report.Action.ID, edit)
	f.check(err)
	contains(t, f.effectsFor(f.Session, report), `ticket 2 "Trouble 2"`, `"new" → "held"`)
}

func TestAnEditToAnotherRecordDropsTheOldValues(t *testing.T) {
	f, _ := startDesk(t, 2, "")
	report := f.run(listing+closing("ids[:1]"), host.AwaitingApproval)
	edit := func(arguments string) string {
		_, err := f.Edit(t.Context(), report.Action.ID, host.Edit{Row: 1, Digest: f.action(report).Digest, Arguments: []byte(arguments)})
		f.check(err)
		return f.effectsFor(f.Session, report)
	}
	contains(t, edit(`{"id":1,"status":"held"}`), `"open" → "held"`)
	equal(t, edit(`{"id":2,"status":"held"}`), "")
}

func TestAReadBeforeASentWriteIsNotTakenAsCurrent(t *testing.T) {
	f, _ := startDesk(t, 1, "look_ahead: {enabled: false}")
	first := f.run(listing+closing("ids")+"\n"+`call_tool("mcp:desk:update_ticket", {"id": 1, "status": "open"})`, host.AwaitingApproval)
	shown := f.effectsFor(f.Session, f.approve(first, host.AwaitingApproval))
	contains(t, shown, "Concerns ticket 1", "the run has written to this source since that read")
}

func TestOldValuesAreOnlyForThoseWhoMayReview(t *testing.T) {
	f, _ := startDesk(t, 1, `runs: {retain: 1ms}
identities:
  agent: {roles: [operator], manager: lead}
  lead: {roles: [reviewer]}
  peer: {roles: [reviewer]}
  admin: {roles: [admin]}`)
	f.Session = f.as("agent")
	report := f.run(listing+closing("ids"), host.AwaitingApproval)
	for who, sees := range map[string]bool{"": true, "lead": true, "peer": false, "admin": false, "agent": false} {
		review, err := f.as(who).Review(t.Context(), report.Action.ID)
		f.check(err)
		file, err := f.as(who).Export(t.Context(), report.Action.ID)
		f.check(err)
		records, err := f.as(who).Audit(t.Context(), host.Filter{})
		f.check(err)
		inReview, _ := json.Marshal(review.Preview())
		elsewhere, _ := json.Marshal([]any{report, records})
		equal(t, fmt.Sprint(who, bytes.Contains(inReview, []byte("Trouble"))), fmt.Sprint(who, sees))
		equal(t, bytes.Contains(append(file, elsewhere...), []byte("Trouble")), false)
	}

	_, err := f.Cancel(t.Context(), report.RunID)
	f.check(err)
	eventually(t, "the run is removed", func() bool {
		removed, err := f.host.PruneRuns(t.Context())
		f.check(err)
		return removed == 1
	})
	effects, err := f.host.Parts().Store.Effects(t.Context(), report.Action.ID, 1, 1)
	f.check(err)
	equal(t, len(effects), 0)
}

// BenchmarkEffects plans the same writes after two reads of the same size. Only one of those has their records.
func BenchmarkEffects(b *testing.B) {
	const rounds = 5
	withEffects := map[int]time.Duration{}
	for _, count := range []int{500, 5000} {
		other := mock.ServeTickets(b, count)
		f, _ := startDesk(b, count, fmt.Sprintf("  other: {url: %s, trust_annotations: true, allow_addresses: *lo}", other.URL))
		took := map[string]time.Duration{}
		for round := range rounds + 1 {
			for _, source := range []string{"desk", "other"} {
				began := time.Now()
				report := f.run(strings.Replace(listing, "desk", source, 1)+closing("ids"), host.AwaitingApproval)
				if round > 0 {
					took[source] += time.Since(began) / rounds
				}
				equal(b, strings.Count(f.effectsFor(f.Session, report), "→") == count, source == "desk")
			}
		}
		withEffects[count] = took["desk"]
		b.ReportMetric(took["desk"].Seconds()/took["other"].Seconds(), fmt.Sprintf("with/without@%d", count))
	}
	b.ReportMetric(withEffects[5000].Seconds()/withEffects[500].Seconds(), "5000/500")
	b.ReportMetric(withEffects[5000].Seconds(), "s@5000")
}
