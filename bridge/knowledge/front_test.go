package knowledge

import (
	"strings"
	"testing"
)

func TestFrontMatterAsPeopleWriteIt(t *testing.T) {
	for lines, want := range map[string]string{
		"description: Refund an order.\nargument-hint: [id] [amount]": "Refund an order.",
		"description: >\n  Refund\n  it.\nallowed-tools: *":           "Refund it.",
		"description: Use when: a refund\n  is due":                   "Use when: a refund is due",
		"description: [beta] Refunds":                                 "[beta] Refunds",
	} {
		var s Skill
		err := s.parse("---\nname: refund\n"+lines+"\nmetadata:\n  version: 1.10\n---\nSteps", "folder")
		if err != nil || s.Name != "refund" || s.Description != want || s.Version != "1.10" {
			t.Errorf("%q gives %+v, %v", lines, s, err)
		}
	}
	for lines, want := range map[string]string{
		"description: d\nversion: [1] [2]": "line 4: the value of version",
		"description: d\ndescription: e":   "line 4: description is given twice",
	} {
		err := new(Skill).parse("---\nname: refund\n"+lines+"\n---\n", "folder")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v", lines, err)
		}
	}
}
