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
	p.Replaces = a.Replaces.brief()
	p.Warning = Clip(p.Warning, briefText)
	if isPending {
		p.Plan = a.Plan.brief()
	}

	notableRows := 0
	for i := range a.States {
		switch {
		case isPending && i < briefRows:
			p.Rows = append(p.Rows, a.briefRow(i))
		case notableRows < briefNotableRows && a.isNotable(i):
			p.Rows = append(p.Rows, a.briefRow(i))
			notableRows++
		}
	}
	return p
}

// isNotable reports whether the row at an index did not simply go as the script asked.
func (a *Action) isNotable(i int) bool {
	status := a.States[i].Status
	wentWrong := slices.Contains([]RowStatus{Rejected, Skipped, Failed, Unknown}, status)
	// The rows that lapse together do so for one cause, which the first of them gives.
	firstLapsed := status == Lapsed && (i == 0 || a.States[i-1].Status != Lapsed)
	return wentWrong || firstLapsed || a.Rows[i].Edit != nil
}

// callSize is how many bytes the arguments and references take.
func (r *RowPreview) callSize() int {
	size := len(r.Arguments)
	for at, value := range r.References {
		size += len(at) + len(value)
	}
	return size
}

// omitCall leaves out the references and the arguments, which have the given size in full.
func (r *RowPreview) omitCall(argumentBytes int) {
	r.Omitted = argumentBytes
	r.Arguments = nil
	r.References = nil
}

func (a *Action) briefRow(i int) RowPreview {
	row := a.rowPreview(i)
	row.Reason = Clip(row.Reason, briefText)
	row.Note = Clip(row.Note, briefText)
	if abridged := a.Rows[i].Abridged; abridged != nil && row.Arguments == nil {
		row.omitCall(abridged.ArgumentBytes)
	} else if row.callSize() > briefArguments {
		row.omitCall(len(row.Arguments))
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
	brief.Dropped = Clip(r.Dropped, briefText)
	brief.Reads = nil
	for _, read := range r.Reads[:min(len(r.Reads), briefReads)] {
		read.Differences = read.Differences[:min(len(read.Differences), 1)]
		brief.Reads = append(brief.Reads, read)
	}
	brief.ReadsOmitted += len(r.Reads) - len(brief.Reads)
	return &brief
}
