package inbox

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
)

// A form is never acted on if the sign-in that showed it has ended, or has been replaced. Its sender is led back to the
// page with what they typed, and must send it again as whoever they then are.

const (
	decideRoute    = "POST /actions/{id}"
	changeRowRoute = "POST /actions/{id}/rows/{row}"
	signOutRoute   = "POST /sign-out"
)

// ownPath returns the request's path under the pages' root.
func (v *visit) ownPath() string { return strings.TrimPrefix(v.r.URL.Path, root) }

// refuseSignedOutForm answers a form from a browser that is not signed in.
func (v *visit) refuseSignedOutForm(route route, why error) error {
	form := signInForm{Next: localPage(v.ownPath())}
	if route.pattern == decideRoute && v.countAttempt() {
		form.IsDraftKept = v.keepDraft()
	}
	if !form.IsDraftKept {
		form.Typed = v.typedTexts()
	}
	if form.Typed == nil {
		form.Follow = signInAddress(form.Next)
	}
	return v.showSignIn(form, fmt.Errorf("nothing was done, because %w", why))
}

// typedTexts returns what a person has typed into the form of an action or a row.
func (v *visit) typedTexts() (texts []string) {
	for _, name := range slices.Sorted(maps.Keys(v.r.PostForm)) {
		isTyped := slices.Contains([]string{"reason", "skip_reason", "arguments", "result"}, name) ||
			strings.HasPrefix(name, neededPrefix)
		if text := v.r.PostFormValue(name); isTyped && strings.TrimSpace(text) != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

// refuseOthersForm answers a form that was not made for the browser's present sign-in.
func (v *visit) refuseOthersForm(route route) error {
	why := actions.Errorf(host.ErrDenied,
		"nothing was done, because that form is from another sign-in; this browser is now signed in as %s", v.who())
	switch {
	case route.pattern == decideRoute && v.actor.Oversees():
		return v.showAction(v.postedDraft(), why)
	case route.pattern == changeRowRoute && v.actor.Oversees():
		return v.showRow(why)
	case route.pattern == signOutRoute:
		return v.showSignIn(signInForm{Next: "/"}, why)
	}
	return why
}

func (v *visit) who() string {
	if v.actor.IsOwner() {
		return "the owner"
	}
	return v.actor.Name()
}
