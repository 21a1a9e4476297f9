package inbox

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
)

// decide names the digest and the very rows that its page showed, so a page that is out of date decides nothing.
func (v *visit) decide() error {
	id := v.r.PathValue("id")
	verb, d, err := decisionIn(v.r.PostForm)
	if err == nil && d.Skip && !v.r.PostForm.Has("warned") {
		if asked, err := v.confirmSkip(id, d); asked || err != nil {
			return err
		}
	}
	if err == nil {
		_, err = v.Decide(v.ctx, id, d)
	}
	if err != nil {
		return v.showAction(fmt.Errorf("nothing was decided: %w", err))
	}
	return v.redirect("/actions/" + id + "?did=" + verb)
}

// decisionIn reads a form whose button says what to do, and which of its fields has the rows.
func decisionIn(form url.Values) (verb string, d actions.Decision, err error) {
	verb, field, _ := strings.Cut(form.Get("do"), " ")
	isKnown := slices.Contains([]string{"approve", "reject", "skip"}, verb) && (field == "all" || field == "row")
	if !isKnown || form.Get("digest") == "" || !form.Has(field) {
		return "", d, actions.Errorf(host.ErrInvalid, "no rows were selected")
	}
	d = actions.Decision{
		Approve: verb == "approve", Skip: verb == "skip", Digest: form.Get("digest"), Reason: form.Get("reason"),
		KeepGoing: form.Has("keep_going"), AsShown: form.Has("as_shown"),
	}
	if d.Skip && form.Has("skip_reason") { // each dialog has a field of its own
		d.Reason = form.Get("skip_reason")
	}
	d.Rows, err = actions.ParseRowSet(strings.Join(form[field], ","))
	return verb, d, err
}

// A skipView asks a reviewer to confirm a skip that has consequences.
type skipView struct {
	actions.Decision
	ActionID, Warning string
}

// confirmSkip shows what else a skip would do, and reports whether there is any such thing.
func (v *visit) confirmSkip(id string, d actions.Decision) (asked bool, err error) {
	action, err := v.Action(v.ctx, id)
	if err != nil {
		return false, err
	}
	warning := action.SkipWarning(d.Rows)
	if warning == "" || strings.TrimSpace(d.Reason) == "" {
		return false, nil
	}
	return true, v.show(page{Template: "skip", Section: "inbox", Title: "Skip rows"}, skipView{d, id, warning})
}
