package host

import (
	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/internal/accounts"
	"github.com/drawbridge/drawbridge/host/internal/api"
	"github.com/drawbridge/drawbridge/host/internal/auditlog"
	"github.com/drawbridge/drawbridge/host/internal/auth"
	"github.com/drawbridge/drawbridge/host/internal/connections"
	"github.com/drawbridge/drawbridge/host/internal/evidence"
	"github.com/drawbridge/drawbridge/host/internal/observe"
	"github.com/drawbridge/drawbridge/host/internal/report"
	"github.com/drawbridge/drawbridge/host/internal/review"
	"github.com/drawbridge/drawbridge/host/internal/run"
	"github.com/drawbridge/drawbridge/host/internal/runner"
	"github.com/drawbridge/drawbridge/host/internal/settings"
	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/host/internal/threads"
)

// Errors that callers tell apart with errors.Is. Each is wrapped with the details.
var (
	// ErrInvalid is a request that is wrong in itself.
	ErrInvalid = actions.ErrInvalid
	// ErrUnauthenticated is a bearer token that proves nothing.
	ErrUnauthenticated = api.ErrUnauthenticated
	// ErrDenied is a request that the session's identity may not make.
	ErrDenied = actions.ErrDenied
	// ErrNotFound is something that does not exist, or that the session may not see.
	ErrNotFound = store.ErrNotFound
	// ErrConflict is a request that the present state does not allow.
	ErrConflict = actions.ErrConflict
	// ErrUnavailable is a request that needs the database or a server while that is away or full. It may be repeated.
	ErrUnavailable = actions.ErrUnavailable
	// ErrClosed is a request to a host that has been closed.
	ErrClosed = api.ErrClosed
	// ErrNoLogin is an answer from an upstream server's sign-in that is to none which the session has begun.
	ErrNoLogin = accounts.ErrNoFlow
	// ErrBroken is an audit log that has been changed, or a receipt that differs from it.
	ErrBroken = store.ErrBroken
	// ErrUnsigned is an export of the audit log that has been written in full, and has no checkpoint.
	ErrUnsigned = auditlog.ErrUnsigned
)

// The statuses of a run. One that is Running may be waiting for a host to continue it.
const (
	Running            = run.Running
	AwaitingApproval   = run.AwaitingApproval
	AwaitingResolution = run.AwaitingResolution
	Completed          = run.Completed
	Failed             = run.Failed
	Cancelled          = run.Cancelled
)

// The levels at which a host logs, from the quietest. Warnings and errors are above them all.
const (
	// LevelNotice is for whoever waits at a terminal: slow first steps, and reloads.
	LevelNotice = observe.LevelNotice
	// LevelLifecycle adds each attempt at a run, and each decision.
	LevelLifecycle = observe.LevelLifecycle
	// LevelRequest adds each call, and each request over HTTP.
	LevelRequest = observe.LevelRequest
	// LevelTrace adds each call's arguments, as the audit log has them.
	LevelTrace = observe.LevelTrace
)

const (
	// PagesPath is where the pages are, under a host's address.
	PagesPath = api.PagesPath
	// LinkLife is how long a one-time code can be used.
	LinkLife = auth.LinkLife
	// LoginLife is how long a person has to sign in to an upstream server.
	LoginLife = accounts.FlowLife
)

type (
	// A Function is a tool written in Go. Scripts call it as "go:<Source>:<Name>", through the same gate as any other.
	Function = settings.Function
	// An Observer is told what a host does, for metrics and traces.
	Observer = observe.Observer
	// An Attempt is the part of a run between a host's taking its lease and releasing it.
	Attempt = observe.Attempt
	// A Filter narrows a list. Its zero value lists everything.
	Filter = store.Filter

	// A Connection is an upstream server that wants a sign-in, and the account that it has.
	Connection = connections.Connection

	// A Script is Python to run.
	Script = api.Script
	// A Report is what an agent is told of a run.
	Report = report.Report
	// A Status is where a run stands.
	Status = run.Status
	// A Failure says why a run failed.
	Failure = store.Failure
	// Usage is what a run has used.
	Usage = store.Usage
	// Calls are a run's calls to one tool that ended alike.
	Calls = store.Calls
	// A RunSummary is a run in a list.
	RunSummary = runner.Summary

	// An ActionSummary is an action in a list.
	ActionSummary = store.ActionSummary
	// A Review is an action with its marks and warnings.
	Review = review.View
	// A ReviewRow is one of its rows.
	ReviewRow = review.Row
	// A ReviewTable is its rows of one tool.
	ReviewTable = review.Table
	// A Difference is how a row differs from what it was.
	Difference = review.Difference
	// A Warning is something that a reviewer should know before they approve.
	Warning = review.Warning
	// An Edit gives a pending row other arguments.
	Edit = review.Edit
	// A Prompt asks the person at an agent's own client to decide rows.
	Prompt = review.Prompt

	// A Thread is one identity's variables and files.
	Thread = store.Thread
	// ThreadContents are a thread and its files.
	ThreadContents = threads.Contents
	// An Image is a chart in a [Report].
	Image = store.Image
	// A ThreadReport is what a run has done to its thread.
	ThreadReport = store.ThreadReport
	// A FileInfo is a file of a thread.
	FileInfo = store.FileInfo

	// A Token is what is kept of a bearer token, which is never its text.
	Token = store.Token
	// A Secret names one of the built-in store's.
	Secret = store.Secret

	// An AuditMatch is an audit record that a search has found.
	AuditMatch = auditlog.Match
	// An AuditTrail is all that the audit log says of one row.
	AuditTrail = auditlog.Trail
	// An AuditLine is an audit record as it is stored, hashed and exported.
	AuditLine = auditlog.Line
	// Proofs are what has been kept of the audit log elsewhere.
	Proofs = auditlog.Proofs
	// A Verification says which audit records were found whole.
	Verification = auditlog.Verification

	// MoveProgress says how far [MoveState] has come with one table.
	MoveProgress = store.MoveProgress
	// Moved describes a move that has been made.
	Moved = store.Moved

	// A LimitsQuery chooses the runs of a [LimitsReport].
	LimitsQuery = evidence.Query
	// A LimitsReport is what runs have used of each limit.
	LimitsReport = evidence.Report
	// A LimitEvidence is that report on one limit.
	LimitEvidence = evidence.Limit
)
