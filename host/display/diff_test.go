package display_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/drawbridge/drawbridge/host/display"
)

func TestDiffMarksTheWordsThatChange(t *testing.T) {
	manyLines := strings.Repeat("Acme pays.\nNothing here.\n", 500)
	for _, c := range []struct{ was, now, want string }{
		{"pay 30 now", "pay 300 now", `1× line 1: "pay " "30" "300" " now"`},
		{"a\nthe end", "a\nthe end ", `1× line 2: "the end" "" " " ""`},
		{"Acme Corp pays", "Initech Ltd pays", `1× line 1: "" "Acme Corp" "Initech Ltd" " pays"`},
		{"a\r\nb\r\n", "a\nb\n", `2× line 1: "a" "\r\n" "\n" ""`},
		{"a\r\nb c\r\n", "a\r\nb d\r\n", `1× line 2: "b " "c" "d" ""`},
		{"a\nc\n", "a\nb\nc\n", `1× line 2: "" "" "b\n" ""`},
		{manyLines, strings.ReplaceAll(manyLines, "Acme", "Initech"), `500× line 1: "" "Acme" "Initech" " pays."`},
	} {
		var got []string
		for _, e := range display.Diff(c.was, c.now).Edits {
			got = append(got, fmt.Sprintf("%d× line %d: %q %q %q %q", e.Count, e.Line, e.Before, e.Was, e.Now, e.After))
		}
		if text := strings.Join(got, "; "); text != c.want {
			t.Errorf("%.30q: got %.300s, want %s", c.was, text, c.want)
		}
	}
}

func TestManyChangedLinesStayInStepAroundAddedOnes(t *testing.T) {
	var lines []string
	for i := range 400 {
		lines = append(lines, fmt.Sprintf("Clause %d of this text is binding.\n\n", i))
	}
	was := strings.Join(lines, "")
	lines[200] = ""
	lines[300] = "Pay all at once.\n" + lines[300]
	now := "# Title\n" + strings.ReplaceAll(strings.Join(lines, ""), "text", "document")

	var got []string
	for _, e := range display.Diff(was, now).Edits {
		got = append(got, fmt.Sprintf("%d× %q %q", e.Count, strings.TrimSpace(e.Was), strings.TrimSpace(e.Now)))
	}
	const want = `1× "" "# Title"; 399× "text" "document"; 1× "Clause 200 of this text is binding." ""; 1× "" "Pay all at once."`
	if text := strings.Join(got, "; "); text != want {
		t.Errorf("got %.600s", text)
	}
}

func TestEditsOfDifferentSettingsAreKeptApart(t *testing.T) {
	for _, form := range []string{"%s = %s\n", "  %s: %s\n", "  \"%s\": %s,\n", "export %s=%s\n"} {
		text := func(value string) string { return fmt.Sprintf(form+form, "verbose", value, "admin", value) }
		edits := display.Diff(text("false"), text("true")).Edits
		if len(edits) != 2 || edits[0].Setting != "verbose" || edits[1].Setting != "admin" {
			t.Errorf("%q: %+v", form, edits)
		}
	}
}

func TestADiffAccountsForEveryByte(t *testing.T) {
	text := rapid.StringOfN(rapid.SampledFrom([]rune("ab é\n\r.")), 0, 40, -1)
	rapid.Check(t, func(t *rapid.T) {
		was, now := text.Draw(t, "was"), text.Draw(t, "now")
		diff, growth := display.Diff(was, now), 0
		for _, e := range diff.Edits {
			growth += e.Count * (len(e.Now) - len(e.Was))
		}
		if (was == now) != (diff.Edits == nil) || diff.EditsOmitted == 0 && growth != len(now)-len(was) {
			t.Fatalf("%+v", diff)
		}
	})
}
