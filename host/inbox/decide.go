package inbox

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// verbs are what the form of an action's page can do.
var verbs = []string{"approve", "reject", "skip"}

// decide takes the form of an action's page. If that is refused, the page is shown again with the reason.
func (v *visit) decide() error {
	id := v.r.PathValue("id")
	refuse := func(why error) error { return v.showAction(nil, fmt.Errorf("nothing was decided: %w", why)) }
	if v.keptDraft() != nil { // this form takes its place
		v.dropDraft()
	}
	verb, decision, err := decisionIn(v.r.PostForm)
	if err != nil {
		return refuse(err)
	}
	if decision.Skip && !v.r.PostForm.Has("warned") {
		if hasAsked, err := v.confirmSkip(id, decision); hasAsked || err != nil {
			return err
		}
	}
	if _, err := v.host.Reviews.Decide(v.ctx, v.actor, id, decision); err != nil {
		view, viewErr := v.host.Reviews.View(v.ctx, v.actor, id, store.Brief)
		if viewErr != nil || !isRepeat(view, verb, decision) {
			return refuse(err)
		}
	}
	return v.redirect("/actions/" + id + "?did=" + verb)
}

// decisionIn reads a form. Its button, such as "approve all", says what to do and which field has the rows.
func decisionIn(form url.Values) (verb string, d actions.Decision, err error) {
	verb, field, _ := strings.Cut(form.Get("do"), " ")
	isKnown := slices.Contains(verbs, verb) && (field == "all" || field == "row")
	if !isKnown || form.Get("digest") == "" || !form.Has(field) {
		return "", d, actions.Errorf(host.ErrInvalid, "no rows were selected")
	}
	d = actions.Decision{
		Approve:   verb == "approve",
		Skip:      verb == "skip",
		Digest:    form.Get("digest"),
		Reason:    form.Get("reason"),
		KeepGoing: form.Has("keep_going"),
		AsShown:   form.Has("as_shown"),
	}
	if d.Skip && form.Has("skip_reason") { // each dialog has a field of its own
		d.Reason = form.Get("skip_reason")
	}
	d.Rows, err = actions.ParseRowSet(strings.Join(form[field], ","))
	return verb, d, err
}

// A skipPage asks a reviewer to confirm a skip that has consequences.
type skipPage struct {
	actions.Decision
	ActionID, Warning string
}

// confirmSkip shows what else a skip would do, if anything. It leaves a skip with no reason to be refused.
func (v *visit) confirmSkip(id string, d actions.Decision) (hasAsked bool, err error) {
	action, err := v.host.Reviews.Action(v.ctx, v.actor, id)
	if err != nil {
		return false, err
	}
	warning := action.SkipWarning(d.Rows)
	if warning == "" || strings.TrimSpace(d.Reason) == "" {
		return false, nil
	}
	data := skipPage{Decision: d, ActionID: id, Warning: warning}
	return true, v.show(page{Template: "skip", Section: "inbox", Title: "Skip rows"}, data)
}
