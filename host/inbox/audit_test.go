package inbox_test

import (
	"crypto/sha256"
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

// changeState does what whoever can write the database could.
func (f *fixture) changeState(statement string) {
	f.Helper()
	cfg := f.host.Config()
	if cfg.OnPostgres() {
		f.check(programs.SQL(cfg.State, statement))
		return
	}
	db, err := sql.Open("sqlite", filepath.Join(cfg.State, "drawbridge.db")+"?_pragma=busy_timeout(30000)")
	f.check(err)
	defer db.Close()
	_, err = db.Exec(statement)
	f.check(err)
}

// refundByQuorum has two refunds approved by lead and peer, and sent. Its log has eight records.
func refundByQuorum(t *testing.T) (*fixture, *actions.Preview) {
	f := start(t, `policy: [{name: refunds, tools: ["mcp:crm:create"], then: approve, quorum: 2}]`)
	action := f.pause("Refund late orders", `for order in 5046, 5047: call_tool("mcp:crm:create", {"kind": "refund", "order_id": order})`)
	for _, who := range []string{"lead", "peer"} {
		token, _, err := f.host.CreateToken(t.Context(), who, "", time.Hour)
		f.check(err)
		session, err := f.host.Authenticate(t.Context(), token)
		f.check(err)
		_, err = session.Decide(t.Context(), action.ID, actions.Decision{Approve: true, Digest: action.Digest})
		f.check(err)
	}
	_, err := f.as("agent").Resume(t.Context(), action.RunID)
	f.check(err)
	return f, action
}

func TestTheAuditorAsksOnce(t *testing.T) {
	f, action := refundByQuorum(t)
	f.run("agent", "", `raise ValueError("Überweisung fehlt")`)
	b := f.browser()
	b.do(chromedp.Navigate(f.link("admin", "/audit")))
	b.see("Audit log")
	b.press("/Who approved the refund of order 5047, and when?\r")
	text := b.see("create on crm, row 2")
	f.contains(text, "Asked for by agent", "Approved by lead", "Approved by peer", "Sent, and succeeded", `"order_id":5047`, action.RunID)
	if strings.Contains(text, "5046") {
		t.Errorf("the other refund is shown too: %s", text)
	}
	b.look("audit-search", "/audit?q=refund+5047")
	b.click(".trail h2 a")
	if votes := strings.Count(b.see("Receipt"), "Vote\nby "); votes != 2 {
		t.Errorf("the receipt has %d votes", votes)
	}

	for query, want := range map[string]string{
		"/audit?q=PEER": "Approved by peer", "/audit?tool=mcp:crm:create&event=decision": "rows 1-2", "/audit?q=refund+504": "None has 504",
		"/runs?q=ÜBERWEISUNG": "failed", "/runs?q=CRM:create": action.RunID, "/runs?day=2001-01-01": "No run matches",
	} {
		b.open(query)
		b.see(want)
	}
}

func TestThePageReportsEachChangeToTheLog(t *testing.T) {
	f, action := refundByQuorum(t)
	b := f.browser()
	b.do(chromedp.Navigate(f.link("", "/audit")))
	b.see("Audit log")
	var lines []host.AuditLine
	f.check(f.as("").ExportAudit(t.Context(), host.Filter{}, func(line host.AuditLine) error { // which signs the log
		lines = append(lines, line)
		return nil
	}))
	last := lines[len(lines)-1]
	verify := func(head, want string) string {
		t.Helper()
		b.open("/audit")
		b.eval(fmt.Sprintf(`document.querySelector("#verify textarea").value = %q`, head))
		b.click("#verify button")
		b.arriveAt("verify=1")
		return b.see(want)
	}
	f.contains(verify(last.Checkpoint, "The chain is whole"), fmt.Sprint("signed up to record ", last.Seq), "receipts of 1 action agree")
	b.look("audit-verified", "/audit?verify=1")
	verify("yesterday's", "is not a head")
	verify(fmt.Sprint(last.Seq+5, ":", last.Hash), "when that head was taken")

	f.changeState("UPDATE action_rows SET decided_by = 'mallory' WHERE n = 2")
	verify("", "Row 2 of "+action.ID+" differs from the audit log")
	f.changeState("UPDATE action_rows SET decided_by = 'lead, peer' WHERE n = 2")

	f.changeState("UPDATE audit SET record = 'x' || record WHERE seq = 2")
	f.contains(verify("", "record 2 has been changed or moved"), "Record 2 has been changed, and cannot be read.")
	f.changeState("UPDATE audit SET record = substr(record, 2) WHERE seq = 2")

	// These two show with no verification, since they differ from the latest checkpoint.
	rewritten := strings.Replace(last.Record, `"time":`, ` "time":`, 1)
	f.changeState(fmt.Sprintf("UPDATE audit SET record = '%s', hash = '%x' WHERE seq = %d",
		rewritten, sha256.Sum256(fmt.Append(nil, last.Prev, "\n", last.Seq, "\n", rewritten)), last.Seq))
	b.open("/audit")
	b.see(fmt.Sprintf("record %d is not what it was when it was signed", last.Seq))
	f.check(f.host.AcceptAudit(t.Context()))
	verify("", "its owner accepted it")

	f.changeState(fmt.Sprint("DELETE FROM audit WHERE seq >= ", last.Seq))
	b.open("/audit")
	b.see(fmt.Sprintf("it ends at record %d, and went on to %d", last.Seq-1, last.Seq+1))
}
