package inbox_test

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"
)

func TestAWhatIfCountsTheProfilesThatInheritItsLimit(t *testing.T) {
	f := startWith(t, `  heir: {roles: [operator], tenant: acme, profile: roomy}
  own: {roles: [operator], tenant: acme, profile: chatty}`,
		"profiles: {roomy: {cpu: 1m}, chatty: {tool_calls: 500}}")
	for _, who := range []string{"agent", "heir", "own"} {
		for _, calls := range []int{11, 13} {
			f.run(who, "", fmt.Sprintf(`call_tools([("mcp:crm:echo", {})] * %d)`, calls))
		}
	}
	admin := f.withToken("admin")
	admin.want(200, "At 1h, none of 4 runs would have stopped", "GET /limits?limit=cpu&value=1h", nil)
	admin.want(200, "At 1h, none of 6 runs would have stopped", "GET /limits?limit=wall&value=1h", nil)
	admin.want(200, "this 1 of 2 runs", "GET /limits?profile=roomy&limit=tool_calls&value=12", nil)

	// Both 11 and 13 lie between the round values 10 and 20.
	page := admin.want(200, "At 12, these 2 of 4 runs would have stopped", "GET /limits?limit=tool_calls&value=12", nil)
	chart := regexp.MustCompile(`(?s)<section id="tool_calls".*?</section>`).FindString(page)
	f.contains(words(chart), "With the runs of roomy, which inherits it", "≤12")
	place := func(pattern string) float64 {
		t.Helper()
		match := regexp.MustCompile(pattern).FindStringSubmatch(chart)
		if match == nil {
			t.Fatalf("%s is not in %s", pattern, chart)
		}
		percent, err := strconv.ParseFloat(match[1], 64)
		f.check(err)
		return percent
	}
	under := place(`<rect x="([\d.]+)%"[^>]*><title>2 runs up to 12<`)
	over := place(`<rect class="over" x="([\d.]+)%"[^>]*><title>2 runs up to 20<`)
	if line := place(`class="trial" x1="([\d.]+)%"`); line <= under || line >= over {
		t.Errorf("the line is at %v, and the bars start at %v and %v", line, under, over)
	}
}
