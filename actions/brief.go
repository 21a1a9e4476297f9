package actions

import "slices"

// These bound a brief preview, whatever the size of its action.
const (
	briefRows        = 3
	briefNotableRows = 5
	briefArguments   = 500
	briefText        = 300
	briefAssumptions = 5
	briefReads       = 3
)

// Brief is a preview that fits an agent's context. It has the first few rows that did not simply go as the script
// asked. While the action waits for a decision, it also has the first rows and what the plan assumes.
func (a *Action) Brief() *Preview {
	p := a.header()
	isPending := p.Status == StatusPending
	p.Plan, p.Replaces, p.Warning = nil, a.Replaces.brief(), Clip(p.Warning, briefText)
	if isPending {
		p.Plan = a.Plan.brief()
	}
	notableRows := 0
	for i, state := range a.States {
		wentWrong := slices.Contains([]RowStatus{Rejected, Skipped, Failed, Unknown}, state.Status)
		// The rows that lapse together do so for one cause, which the first of them gives.
		firstLapsed := state.Status == Lapsed && (i == 0 || a.States[i-1].Status != Lapsed)
		isNotable := wentWrong || firstLapsed || a.Rows[i].Edit != nil
		switch {
		case isPending && i < briefRows:
			p.Rows = append(p.Rows, a.briefRow(i))
		case isNotable && notableRows < briefNotableRows:
			p.Rows = append(p.Rows, a.briefRow(i))
			notableRows++
		}
	}
	return p
}

func (a *Action) briefRow(i int) RowPreview {
	row := a.rowPreview(i)
	row.Reason, row.Note = Clip(row.Reason, briefText), Clip(row.Note, briefText)
	size := len(row.Arguments)
	for at, value := range row.References {
		size += len(at) + len(value)
	}
	if abridged := a.Rows[i].Abridged; abridged != nil && row.Arguments == nil {
		row.Omitted, row.References = abridged.ArgumentBytes, nil
	} else if size > briefArguments {
		row.Arguments, row.Omitted, row.References = nil, len(row.Arguments), nil
	}
	if row.Edit != nil {
		original := Call{Tool: row.Tool}
		if len(row.Edit.Original.Arguments) <= briefArguments {
			original.Arguments = row.Edit.Original.Arguments
		}
		row.Edit = &Edit{By: row.Edit.By, Original: original}
	}
	if row.Change != nil {
		row.Change = new(*row.Change)
		row.Change.Was = nil
	}
	return row
}

func (p *Plan) brief() *Plan {
	if p == nil {
		return nil
	}
	brief := *p
	brief.Assumptions = nil
	for _, assumption := range p.Assumptions[:min(len(p.Assumptions), briefAssumptions)] {
		brief.Assumptions = append(brief.Assumptions, Assumption{Line: assumption.Line, Text: assumption.Text})
	}
	brief.AssumptionsOmitted += len(p.Assumptions) - len(brief.Assumptions)
	return &brief
}

func (r *Replaced) brief() *Replaced {
	if r == nil {
		return nil
	}
	brief := *r
	brief.Dropped, brief.Reads = Clip(r.Dropped, briefText), nil
	for _, read := range r.Reads[:min(len(r.Reads), briefReads)] {
		read.Differences = read.Differences[:min(len(read.Differences), 1)]
		brief.Reads = append(brief.Reads, read)
	}
	brief.ReadsOmitted += len(r.Reads) - len(brief.Reads)
	return &brief
}
