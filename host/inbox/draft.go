package inbox

import (
	"bytes"
	"compress/flate"
	"encoding/base64"
	"encoding/json"
	"io"
	"slices"
	"time"

	"github.com/drawbridge/drawbridge/actions"
)

const (
	draftSuffix = "_draft"
	draftLife   = 30 * time.Minute
	// maxDraftCookie leaves room for a name in the 4,096 bytes that a browser keeps of a cookie.
	maxDraftCookie = 4000
)

// A draft is a decision that was sent, and refused for want of its sign-in. It only ever fills in a form, which a
// person must send again. So it can wait in a cookie, which goes with the browser through any sign-in in any tab.
type draft struct {
	ActionID, Digest string
	// Verb is approve, reject or skip.
	Verb, Reason string
	// Selected has the rows as text. It is empty if the decision was on all of them.
	Selected string
}

// Rows returns those that were selected.
func (d *draft) Rows() actions.RowSet {
	rows, _ := actions.ParseRowSet(d.Selected) // text that is no set selects nothing
	return rows
}

// postedDraft returns the decision in the request's form, or nil.
func (v *visit) postedDraft() *draft {
	verb, decision, err := decisionIn(v.r.PostForm)
	if err != nil {
		return nil
	}
	d := &draft{ActionID: v.r.PathValue("id"), Digest: decision.Digest, Verb: verb}
	if !decision.Approve {
		d.Reason = decision.Reason
	}
	if v.r.PostFormValue("do") != verb+" all" {
		d.Selected = decision.Rows.String()
	}
	return d
}

// keepDraft has the browser keep the decision in the request's form. It reports false if there is none that fits.
func (v *visit) keepDraft() bool {
	d := v.postedDraft()
	if d == nil {
		return false
	}
	// None of these can fail: the level is valid, a draft is only text, and a buffer takes everything.
	var packed bytes.Buffer
	packer, _ := flate.NewWriter(&packed, flate.BestCompression)
	_ = json.NewEncoder(packer).Encode(d)
	_ = packer.Close()

	value := base64.RawURLEncoding.EncodeToString(packed.Bytes())
	if len(value) > maxDraftCookie {
		return false
	}
	v.setCookie(draftSuffix, root, value, draftLife)
	return true
}

// keptDraft returns the browser's draft if that is for the request's action, or else nil.
func (v *visit) keptDraft() *draft {
	cookie, err := v.r.Cookie(v.cookieName() + draftSuffix)
	if err != nil {
		return nil
	}
	packed, err := base64.RawURLEncoding.DecodeString(cookie.Value)
	if err != nil {
		return nil
	}
	var d draft
	unpacked := io.LimitReader(flate.NewReader(bytes.NewReader(packed)), maxPublicForm)
	if json.NewDecoder(unpacked).Decode(&d) != nil {
		return nil
	}
	if d.ActionID != v.r.PathValue("id") || !slices.Contains(verbs, d.Verb) {
		return nil
	}
	return &d
}

func (v *visit) dropDraft() { v.removeCookie(draftSuffix, root) }
