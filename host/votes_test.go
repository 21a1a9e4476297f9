package host_test

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/testdata/mock"
)

const twoReviewers = "identities: {agent: {roles: [operator]}, lead: {roles: [reviewer]}, peer: {roles: [reviewer]}}\n"

// approveWithToken returns the id of the token that a reviewer has used.
func (f *fixture) approveWithToken(who string, report *host.Report, rows ...int) (tokenID string, err error) {
	f.Helper()
	text, token, err := f.host.CreateToken(f.Context(), who, "", time.Hour)
	f.check(err)
	session, err := f.host.Authenticate(f.Context(), text)
	f.check(err)
	_, err = session.Decide(f.Context(), report.Action.ID, actions.Decision{Approve: true, Digest: report.Action.Digest, Rows: rows})
	return token.ID, err
}

func (f *fixture) mustApproveWithToken(who string, report *host.Report, rows ...int) string {
	f.Helper()
	id, err := f.approveWithToken(who, report, rows...)
	f.check(err)
	return id
}

func TestARowWhoseTokenIsRevokedIsPendingAgain(t *testing.T) {
	f := start(t, twoReviewers)
	report := f.run("create({'n': 1}); create({'n': 2})", host.AwaitingApproval)
	revoked := f.mustApproveWithToken("lead", report, 1)
	f.mustApproveWithToken("peer", report, 2)
	f.check(f.host.RevokeToken(t.Context(), revoked))
	f.wantRows(report, "pending approved")
	f.resume(report, host.AwaitingApproval)
	f.wantWrites()
	f.mustApproveWithToken("peer", report, 1)
	f.wantRows(f.resume(report, host.Completed), "succeeded succeeded")
}

func TestRevokingATokenWhileItsPlanRunsPausesThePlan(t *testing.T) {
	f := start(t, twoReviewers)
	report := f.run("for n in range(3): create({'n': n})", host.AwaitingApproval)
	f.mustApproveWithToken("peer", report, 1, 2)
	revoked := f.mustApproveWithToken("lead", report, 3)
	f.server.OnCall(func(mock.Call) bool { return f.host.RevokeToken(t.Context(), revoked) == nil })
	f.wantRows(f.resume(report, host.AwaitingApproval), "succeeded approved pending")
	f.mustApproveWithToken("peer", report, 3)
	f.resume(report, host.Completed)
	f.wantWrites(`create {"n":0}`, `create {"n":1}`, `create {"n":2}`)
}

func TestARowWhoseReviewerLostTheRoleIsPendingAgain(t *testing.T) {
	f := start(t, twoReviewers)
	report := f.run("create()", host.AwaitingApproval)
	f.mustApproveWithToken("lead", report)
	f.restart("identities: {agent: {roles: [operator]}, lead: {roles: [viewer]}, peer: {roles: [reviewer]}}")
	f.wantRows(f.resume(report, host.AwaitingApproval), "pending")
	f.approve(report, host.Completed)
	f.wantWrites("create {}")
}

func TestAFailedReadErasesNoVote(t *testing.T) {
	f := start(t, twoReviewers+`policy: [{name: two, tools: ["mcp:m:create"], then: approve, quorum: 2}]`)
	report := f.run("create()", host.AwaitingApproval)
	f.mustApproveWithToken("lead", report)
	f.tamper("ALTER TABLE tokens RENAME TO hidden")
	_, err := f.as("peer").Decide(t.Context(), report.Action.ID, actions.Decision{Approve: true, Digest: report.Action.Digest})
	if err == nil || errors.Is(err, host.ErrDenied) {
		t.Errorf("the decision gave %v", err)
	}
	equal(t, f.as("peer").Message(err), "the host has failed; its log says why")
	f.tamper("ALTER TABLE hidden RENAME TO tokens")
	equal(t, f.action(report).States[0].Votes[0].By, "lead")
}

func TestStoppingOnePersonLeavesTheDefaultIdentities(t *testing.T) {
	const issuer = "serve: {oidc: {issuer: 'https://login.example.com', audience: api, roles: {staff: [operator]}}}\n"
	f := start(t, issuer)
	report := f.run("create()", host.AwaitingApproval)
	f.restart(issuer + `identities: {"oidc:ann": {roles: [viewer], servers: []}}`)
	f.approve(report, host.Completed)
}

func TestARowThatIsApprovedAgainWhileItsPlanRunsKeepsItsNewApproval(t *testing.T) {
	f := start(t, twoReviewers)
	report := f.run("create({'n': 1}); create({'n': 2})", host.AwaitingApproval)
	revoked := f.mustApproveWithToken("lead", report)
	var once sync.Once
	f.server.OnCall(func(mock.Call) bool {
		once.Do(func() {
			f.check(f.host.RevokeToken(t.Context(), revoked))
			f.mustApproveWithToken("peer", report, 2)
		})
		return true
	})
	f.wantRows(f.resume(report, host.Completed), "succeeded succeeded")
	equal(t, f.action(report).States[1].DecidedBy, "peer")
}
