package access

import (
	"slices"
	"testing"

	"github.com/drawbridge/drawbridge/bridge/tool"
)

func TestWhoMayCall(t *testing.T) {
	allow := func(class tool.Class, roles ...tool.Role) {
		for _, role := range []tool.Role{tool.Viewer, tool.Operator, tool.Admin, tool.Reviewer, "typo"} {
			if got := MayCall(tool.Caller{Roles: []tool.Role{role}}, class); got != slices.Contains(roles, role) {
				t.Errorf("%s calling %s: %v", role, class, got)
			}
		}
	}
	allow(tool.ReadOnly, tool.Viewer, tool.Operator, tool.Admin)
	allow(tool.Validation, tool.Operator, tool.Admin)
	allow(tool.ControlledWrite, tool.Operator, tool.Admin)
	allow(tool.RestrictedAdmin, tool.Admin)
	allow("typo")
}

func TestOnlyTheOwnerOpensTheGate(t *testing.T) {
	trusted := tool.Rules{TrustAnnotations: true}
	for _, tt := range []struct {
		rules       tool.Rules
		annotations string
		want        tool.Class
	}{
		{tool.Rules{}, `{"readOnlyHint":true}`, tool.ControlledWrite},
		{trusted, `{"readOnlyHint":true}`, tool.ReadOnly},
		{trusted, `{"readOnlyHint":"true"}`, tool.ControlledWrite},
		{trusted, `{"READONLYHINT":true}`, tool.ControlledWrite},
		{trusted, `{"destructiveHint":false}`, tool.ControlledWrite},
		{trusted, ``, tool.ControlledWrite},
		{tool.Rules{TrustAnnotations: true, Tools: map[string]tool.Rule{"t": {Class: tool.RestrictedAdmin}}}, `{"readOnlyHint":true}`, tool.RestrictedAdmin},
	} {
		if got, _ := Classify(tt.rules, tool.Definition{Name: "t", Annotations: []byte(tt.annotations)}); got != tt.want {
			t.Errorf("%+v with %s: %s", tt.rules, tt.annotations, got)
		}
	}
}

func TestFilter(t *testing.T) {
	f := NewFilter(tool.Rules{Allow: []string{"GET:*", "a.b", "edit_*"}, Deny: []string{"edit_*"}})
	for name, offered := range map[string]bool{"GET:/a/b": true, "a.b": true, "axb": false, "edit_file": false, "edit_\n": false, "other": false} {
		if why := f.Hides(name); (why == "") != offered {
			t.Errorf("%q: %q", name, why)
		}
	}
	if NewFilter(tool.Rules{Allow: []string{}}).Hides("any") == "" {
		t.Error("an empty allow list offers a tool")
	}
}
