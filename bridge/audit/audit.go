// Package audit defines the records of what was asked, decided and done.
//
// It has only types: the bridge and the host make the records, and a [Log] stores them.
package audit

import (
	"context"
	"time"
)

// An Event is what a record is about.
type Event string

// The events.
const (
	Call       Event = "call"       // one for each call that a script or a row asks for
	Decision   Event = "decision"   // one for each approval, rejection, edit or cancellation
	Execution  Event = "execution"  // one for each attempt to send an approved row
	Settlement Event = "settlement" // one for each unknown outcome that is settled
	Acceptance Event = "acceptance" // one for each changed definition that an owner accepts
	// Credential is the making or ending of a token, a secret or a sign-in, which Reason names.
	Credential Event = "credential"
	// Thread is a file that is put into a thread from outside, or the deletion of a thread.
	Thread Event = "thread"
	// Restoration is the putting into use of a copy of the state, or the acceptance of a log that has changed.
	Restoration Event = "restoration"
	// Retention is the removal of old records. Digest is the head of the last of them.
	Retention Event = "retention"
	// LateAnswer is an answer that could not be stored with its row, whose execution is recorded as unknown.
	LateAnswer Event = "late_answer"
	// Damaged is never stored. In a list, it stands for a record that cannot be read.
	Damaged Event = "damaged"
)

// Outcomes of a call. The other events use the status that their rows get.
const (
	Succeeded = "succeeded"
	Failed    = "failed"
	Refused   = "refused"
	Held      = "held" // for approval
)

// A Record is one entry in the audit log. Its text has been redacted.
type Record struct {
	// Seq is set by the store.
	Seq     int64     `json:"seq,omitempty"`
	Time    time.Time `json:"time"`
	Event   Event     `json:"event"`
	Outcome string    `json:"outcome"`

	Actor     string `json:"actor"`
	OSUser    string `json:"os_user,omitempty"`
	Tenant    string `json:"tenant,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	// Credential is the id of the token that a remote request came with, or "oidc".
	Credential string `json:"credential,omitempty"`
	// Via is "browser" or "elicitation", if a person acted in one of those ways.
	Via string `json:"via,omitempty"`

	RunID    string `json:"run_id,omitempty"`
	ActionID string `json:"action_id,omitempty"`
	Rows     string `json:"rows,omitempty"`
	// Digest is that of the Arrow file which a held call is in, or which a decision names.
	Digest string `json:"digest,omitempty"`

	Tool  string `json:"tool_name,omitempty"`
	Class string `json:"class,omitempty"`
	// Rule is the one of the owner's policy that decided the call.
	Rule string `json:"rule,omitempty"`
	Line int    `json:"line,omitempty"`
	// Arguments is JSON text, cut if long. ArgumentsDigest is the SHA-256 of all of it, as asked for or sent.
	Arguments       string `json:"arguments,omitempty"`
	ArgumentsDigest string `json:"arguments_digest,omitempty"`
	LookAhead       bool   `json:"look_ahead,omitempty"`

	// ReceiptDigest is the SHA-256 of a row's receipt, with its result, as an execution or a settlement has left it.
	ReceiptDigest string `json:"receipt_digest,omitempty"`

	Reason      string  `json:"reason,omitempty"`
	Error       string  `json:"error,omitempty"`
	ResultBytes int     `json:"result_bytes,omitempty"`
	DurationMS  float64 `json:"duration_ms,omitempty"`
}

// A Log stores records. It must be safe for concurrent use.
type Log interface {
	Audit(ctx context.Context, record Record) error
}
