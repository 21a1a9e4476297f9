package actions

import (
	"encoding/json"
	"time"
)

// A Preview is an action as agents and reviewers see it.
type Preview struct {
	ID       string `json:"id"`
	Status   Status `json:"status"`
	Digest   string `json:"digest"`
	RowCount int    `json:"row_count"`
	// ReviewURL is the action's page, if a host serves one. It is no credential.
	ReviewURL string            `json:"review_url,omitempty"`
	Counts    map[RowStatus]int `json:"counts"`
	Revision  int               `json:"revision,omitempty"`
	RunID     string            `json:"run_id"`
	Caller    string            `json:"caller"`
	CreatedAt time.Time         `json:"created_at"`
	ExpiresAt time.Time         `json:"expires_at"`
	Plan      *Plan             `json:"plan,omitempty"`
	Replaces  *Replaced         `json:"replaces,omitempty"`
	Warning   string            `json:"warning,omitempty"`
	// Summary and Warnings are set only for a reviewer's view. Summary says what the rows change, a tool to a line.
	Summary  []string `json:"summary,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Rows may be fewer than RowCount.
	Rows []RowPreview `json:"rows,omitempty"`
}

// A RowPreview is one row of a [Preview].
type RowPreview struct {
	Row  int    `json:"row"`
	Tool string `json:"tool_name"`
	// Arguments is left out of a brief preview if it is long. Omitted is then its size.
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Omitted   int             `json:"arguments_omitted_bytes,omitempty"`
	// References describes what will fill each place, by JSON Pointer.
	References map[string]string `json:"references,omitempty"`
	Reason     string            `json:"reason"`
	Status     RowStatus         `json:"status"`
	Note       string            `json:"note,omitempty"`
	DecidedBy  string            `json:"decided_by,omitempty"`
	AllowedBy  string            `json:"allowed_by,omitempty"`
	Needs      []Need            `json:"needs,omitempty"`
	// Approvals are those of a row that is still pending.
	Approvals []string `json:"approvals,omitempty"`
	Line      int      `json:"line,omitempty"`
	// Batch is the first of the rows that were asked for together, and run whether or not one of them fails.
	Batch int `json:"batch,omitempty"`
	// Requires are the rows whose results the script checks before it asks for this one.
	Requires  []int    `json:"requires,omitempty"`
	Class     string   `json:"class,omitempty"`
	EffectKey string   `json:"effect_key,omitempty"`
	KeyPlace  string   `json:"effect_key_place,omitempty"`
	Diff      string   `json:"diff,omitempty"`
	Request   string   `json:"request,omitempty"`
	Account   string   `json:"account,omitempty"`
	Edit      *Edit    `json:"edit,omitempty"`
	Change    *Change  `json:"change,omitempty"`
	Repeats   *Repeat  `json:"repeats,omitempty"`
	Receipt   *Receipt `json:"receipt,omitempty"`
	// Effect, Marks and Warnings are set only for a reviewer's view. Marks say how the row is unlike the rest.
	Effect   *Effect  `json:"effect,omitempty"`
	Marks    []string `json:"marks,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// A Receipt is the record of a row that was claimed for sending.
type Receipt struct {
	ApprovedBy string    `json:"approved_by"`
	ApprovedAt time.Time `json:"approved_at"`
	// Votes are the approvals, in the order in which they were given. A row that a rule allows has none.
	Votes      []ReceiptVote   `json:"votes,omitempty"`
	Digest     string          `json:"digest"`
	StartedAt  time.Time       `json:"started_at"`
	FinishedAt time.Time       `json:"finished_at,omitzero"`
	Attempts   int             `json:"attempts"`
	AsShown    bool            `json:"as_shown,omitempty"`
	SettledBy  string          `json:"settled_by,omitempty"`
	Result     json.RawMessage `json:"result,omitempty"`
	// Sent has the arguments with their references filled in. It is left out for a row that has no reference.
	Sent json.RawMessage `json:"sent_arguments,omitempty"`
}

// A ReceiptVote is one approval in a [Receipt].
type ReceiptVote struct {
	By string    `json:"by"`
	At time.Time `json:"at"`
}

// Described says in words what will fill each place in the arguments, by JSON Pointer.
func (c Call) Described() map[string]string {
	if len(c.References) == 0 {
		return nil
	}
	described := map[string]string{}
	for _, ref := range c.References {
		described[ref.At] = ref.String()
	}
	return described
}

// header returns a preview with no plan and no rows.
func (a *Action) header() *Preview {
	return &Preview{
		ID:        a.ID,
		Status:    a.Status(),
		Digest:    a.Digest,
		RowCount:  len(a.Rows),
		Counts:    a.counts(),
		Revision:  a.Revision,
		RunID:     a.RunID,
		Caller:    a.Caller.Name,
		CreatedAt: a.CreatedAt,
		ExpiresAt: a.ExpiresAt,
		Replaces:  a.Replaces,
		Warning:   a.Caution(),
	}
}

// rowPreview returns what both a brief and a full preview show of the row at an index.
func (a *Action) rowPreview(i int) RowPreview {
	row, state := a.Rows[i], a.States[i]
	preview := RowPreview{
		Row:        i + 1,
		Tool:       row.Tool,
		Arguments:  row.Arguments,
		References: row.Described(),
		Reason:     row.Reason,
		Status:     state.Status,
		Note:       state.Note,
		DecidedBy:  state.DecidedBy,
		AllowedBy:  row.AllowedBy,
		Needs:      row.Needs,
		Line:       row.Line,
		Edit:       row.Edit,
		Change:     row.Change,
		Repeats:    state.Repeats,
	}
	if state.Status == Pending {
		preview.Approvals = voters(state.Votes)
	}
	return preview
}

// Preview shows every row in full, for a reviewer.
func (a *Action) Preview() *Preview {
	p := a.header()
	p.Plan = a.Plan
	sent := a.SentCalls()
	for i, state := range a.States {
		row := &a.Rows[i]
		preview := a.rowPreview(i)
		preview.Batch = row.Batch
		preview.Requires = row.Requires
		preview.Class = row.Class
		preview.EffectKey = row.EffectKey
		preview.KeyPlace = row.KeyPlace
		preview.Diff = row.Diff
		preview.Request = row.Request
		preview.Account = row.Account
		preview.Receipt = state.receipt()
		if call, isSent := sent[i+1]; isSent {
			preview.Receipt.Sent = call.Arguments
		}
		p.Rows = append(p.Rows, preview)
	}
	return p
}

// receipt returns nil for a row that has not been claimed.
func (s State) receipt() *Receipt {
	if s.Attempts == 0 {
		return nil
	}
	var votes []ReceiptVote
	for _, vote := range s.Votes {
		votes = append(votes, ReceiptVote{By: vote.By, At: vote.At})
	}
	return &Receipt{
		ApprovedBy: s.DecidedBy,
		ApprovedAt: s.DecidedAt,
		Votes:      votes,
		Digest:     s.Digest,
		StartedAt:  s.StartedAt,
		FinishedAt: s.FinishedAt,
		Attempts:   s.Attempts,
		AsShown:    s.AsShown,
		SettledBy:  s.SettledBy,
		Result:     s.Result,
	}
}
