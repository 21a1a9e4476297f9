package inbox

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/internal/review"
)

// changeRow edits or settles. After a refusal, the form keeps what was typed.
func (v *visit) changeRow() error {
	id := v.r.PathValue("id")
	var did string
	var err error
	switch button := v.r.PostFormValue("do"); {
	case button == "edit" || v.r.PostForm.Has("overwrite"):
		did, err = v.editRow(id)
	case button == "succeeded" || button == "failed":
		did, err = "?did=settle", v.settleRow(id, button == "succeeded")
	default:
		err = actions.Errorf(host.ErrInvalid, "the form does not say what to do")
	}
	if err != nil {
		return v.showRow(err)
	}
	return v.redirect("/actions/" + id + did)
}

// editRow returns the query that tells the next page of the edit, or "" if the row was saved as it was.
func (v *visit) editRow(id string) (did string, err error) {
	arguments, err := typedJSON(v.r.PostFormValue("arguments"))
	if err != nil {
		return "", actions.Errorf(host.ErrInvalid, "the arguments are not JSON: %v", err)
	}
	// The button that overwrites a colleague's edit has the digest of the revision that showed it.
	digest := cmp.Or(v.param("overwrite"), v.param("digest"))
	edit := review.Edit{Row: v.rowNumber(), Digest: digest, Arguments: arguments}
	action, err := v.host.Reviews.Edit(v.ctx, v.actor, id, edit)
	if err != nil || action.Digest == digest {
		return "", err
	}
	return "?did=edit", nil
}

// typedJSON returns what a person has typed without its white space. An error says where the fault is.
func typedJSON(text string) (json.RawMessage, error) {
	var value json.RawMessage
	err := json.Unmarshal([]byte(text), &value)
	if syntax, isSyntax := errors.AsType[*json.SyntaxError](err); isSyntax {
		before := text[:max(int(syntax.Offset)-1, 0)]
		line := strings.Count(before, "\n") + 1
		column := utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1
		return nil, fmt.Errorf("%w, at line %d, column %d", err, line, column)
	}
	var compact bytes.Buffer
	err = cmp.Or(err, json.Compact(&compact, value))
	return compact.Bytes(), err
}

func (v *visit) settleRow(id string, succeeded bool) error {
	settlement := actions.Settlement{Row: v.rowNumber(), Succeeded: succeeded, Note: v.param("reason")}
	var err error
	switch {
	case v.param("result") != "":
		if settlement.Result, err = typedJSON(v.r.PostFormValue("result")); err != nil {
			return actions.Errorf(host.ErrInvalid, "the result must be JSON, with a string in double quotes: %v", err)
		}
	case succeeded:
		if settlement.Result, err = v.resultOfNeeded(id); err != nil {
			return err
		}
	}
	_, err = v.host.Reviews.Settle(v.ctx, v.actor, id, settlement)
	return err
}

// neededPrefix starts the name of each field that takes a [needed] value.
const neededPrefix = "need-"

// A needed is a value of an unknown row's result that a later row takes, and so a field of the form that settles it.
type needed struct {
	// Field names the form's field, and Label the value.
	Field, Label string
	path         []string
}

// neededOf returns those that a path of names leads to. Any other must be given as part of the whole result.
func neededOf(action *actions.Action, n int) (all []needed) {
	for _, part := range action.Needed(n) {
		var path []string
		for _, step := range part.Path {
			if name, isName := step.(string); isName {
				path = append(path, name)
			}
		}
		if len(path) > 0 && len(path) == len(part.Path) {
			label := strings.Join(path, ".")
			field := neededPrefix + actions.Digest([]byte(label))[:8]
			all = append(all, needed{Field: field, Label: label, path: path})
		}
	}
	return all
}

// resultOfNeeded makes a result of the values that the form asked for, or returns nil if it asked for none. It refuses
// to leave out a value that the script will go on to use.
func (v *visit) resultOfNeeded(id string) (json.RawMessage, error) {
	action, err := v.host.Reviews.Action(v.ctx, v.actor, id)
	if err != nil {
		return nil, err
	}
	result := map[string]any{}
	for _, need := range neededOf(action, v.rowNumber()) {
		typed := v.param(need.Field)
		if typed == "" {
			continue // which is refused below
		}
		var value any = typed
		if json.Valid([]byte(typed)) {
			value = json.RawMessage(typed)
		}
		setAt(result, need.path, value)
	}
	parts := action.Needed(v.rowNumber())
	if parts == nil {
		return nil, nil
	}
	encoded, err := json.Marshal(result)
	for _, part := range parts {
		if len(result) == 0 || actions.Lookup(encoded, part.Path) == nil {
			return nil, actions.Errorf(host.ErrInvalid, "a later row needs %s, so give that. If you cannot find it out, "+
				"give null as all that the call returns", part)
		}
	}
	return encoded, err
}

func setAt(object map[string]any, path []string, value any) {
	for _, name := range path[:len(path)-1] {
		inner, isObject := object[name].(map[string]any)
		if !isObject {
			inner = map[string]any{}
			object[name] = inner
		}
		object = inner
	}
	object[path[len(path)-1]] = value
}

// A conflict is an edit of a row that someone else has changed since the form was shown.
type conflict struct {
	// Difference leads from their version to the one that was typed. It is nil if that is not JSON.
	Difference *review.Difference
}

func basisOf(row *review.Row) string { return actions.Digest([]byte(row.Fingerprint())) }

// conflictWith returns nil unless the request is an edit that was made on an earlier version of the row.
func (v *visit) conflictWith(view *review.View, row *review.Row) *conflict {
	isStale := v.param("digest") != view.Digest && v.param("basis") != basisOf(row)
	if !v.r.PostForm.Has("arguments") || !isStale || row.Edit == nil {
		return nil
	}
	typed, err := typedJSON(v.r.PostFormValue("arguments"))
	if err != nil || actions.CheckArguments(typed) != nil {
		return &conflict{}
	}
	return &conflict{Difference: review.Differ(actions.Call{Arguments: row.Editable()}, actions.Call{Arguments: typed})}
}
