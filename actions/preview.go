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
	Edit      *Edit    `json:"edit,omitempty"`
	Change    *Change  `json:"change,omitempty"`
	Repeats   *Repeat  `json:"repeats,omitempty"`
	Receipt   *Receipt `json:"receipt,omitempty"`
}

// A Receipt is the record of a row that was claimed for sending.
type Receipt struct {
	ApprovedBy string          `json:"approved_by"`
	ApprovedAt time.Time       `json:"approved_at"`
	Digest     string          `json:"digest"`
	StartedAt  time.Time       `json:"started_at"`
	FinishedAt time.Time       `json:"finished_at,omitzero"`
	Attempts   int             `json:"attempts"`
	AsShown    bool            `json:"as_shown,omitempty"`
	SettledBy  string          `json:"settled_by,omitempty"`
	Result     json.RawMessage `json:"result,omitempty"`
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

func (a *Action) header() *Preview {
	return &Preview{
		ID: a.ID, Status: a.Status(), Digest: a.Digest, RowCount: len(a.Rows), Counts: a.counts(), Revision: a.Revision,
		RunID: a.RunID, Caller: a.Caller.Name, CreatedAt: a.CreatedAt, ExpiresAt: a.ExpiresAt,
		Plan: a.Plan, Replaces: a.Replaces, Warning: a.Caution(),
	}
}

func (a *Action) rowPreview(i int) RowPreview {
	row, state := a.Rows[i], a.States[i]
	var approvals []string
	for _, vote := range state.Votes {
		if state.Status == Pending {
			approvals = append(approvals, vote.By)
		}
	}
	return RowPreview{
		AllowedBy: row.AllowedBy, Needs: row.Needs, Approvals: approvals,
		Row: i + 1, Tool: row.Tool, Arguments: row.Arguments, References: row.Described(), Reason: row.Reason,
		Status: state.Status, Note: state.Note, DecidedBy: state.DecidedBy, Line: row.Line,
		Edit: row.Edit, Change: row.Change, Repeats: state.Repeats,
	}
}

// Preview shows every row in full, for a reviewer.
func (a *Action) Preview() *Preview {
	p := a.header()
	for i, state := range a.States {
		row := a.rowPreview(i)
		row.Batch, row.Class, row.EffectKey, row.KeyPlace = a.Rows[i].Batch, a.Rows[i].Class, a.Rows[i].EffectKey, a.Rows[i].KeyPlace
		row.Diff, row.Requires = a.Rows[i].Diff, a.Rows[i].Requires
		if state.Attempts > 0 {
			row.Receipt = &Receipt{
				ApprovedBy: state.DecidedBy, ApprovedAt: state.DecidedAt, Digest: state.Digest, StartedAt: state.StartedAt,
				FinishedAt: state.FinishedAt, Attempts: state.Attempts, SettledBy: state.SettledBy, Result: state.Result,
				AsShown: state.AsShown,
			}
		}
		p.Rows = append(p.Rows, row)
	}
	return p
}
