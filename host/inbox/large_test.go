package inbox_test

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"
)

// bulky makes rows whose bodies differ only at their ends, but for row 3, which is far longer.
func bulky(rows, size int) string {
	return fmt.Sprintf(`for i in range(1, %d + 1):
    body = "word " * (%d // 5) * (4 if i == 3 else 1) + f"end of {i}."
    call_tool("mcp:crm:send", {"to": f"buyer{i}@shop.example", "terms": "clause " * 50 + "last clause", "body": body})`, rows, size)
}

func TestALargePlanIsShownWholeRowByRow(t *testing.T) {
	f := start(t, "")
	action, c := f.pause("", bulky(300, 5000)), f.withToken("lead")
	f.contains(fmt.Sprint(action.Rows[0].Omitted > 5000, action.RowCount), "true 300")
	page := "GET /actions/" + action.ID
	body := c.want(200, "The same in all 300", page, nil)
	f.contains(body, "clause last clause<", "word end of 1.<", "word end of 50.<", "far longer than most rows", "1 unlike the rest")
	if strings.Contains(body, "… ") {
		t.Error("an abridged value is on the page")
	}
	c.want(200, "word end of 300.<", page+"?order=descending", nil)
	c.want(200, "word end of 277.<", page+"?q=end+of+277", nil)
	c.want(200, "word end of 200.<", page+"/rows/200", nil)

	edit := url.Values{"do": {"edit"}, "digest": {action.Digest}, "arguments": {`{"to": "other", "body": "` + strings.Repeat("new ", 500) + `end"}`}}
	c.want(200, "new end<", "POST /actions/"+action.ID+"/rows/2", edit)
	file, err := f.as("").Export(t.Context(), action.ID)
	f.check(err)
	f.contains(string(file), "new end", "word end of 300.")
}

func TestALargePlanMarksAnOddValueInRowsOfEitherWeight(t *testing.T) {
	f := start(t, "")
	action := f.pause("", `first = call_tool("mcp:crm:create", {})
for i in range(400):
    footer = "Pay to this account. " * 10 + ("9999" if i == 300 else "1111")
    call_tool("mcp:crm:send", {"to": "a", "footer": footer, "body": f"{i} " + "x " * (350 + i % 2 * 100)})
call_tool("mcp:crm:send", {"to": "a", "footer": footer, "body": "x " * 400 + first["url"]})`)
	body := f.withToken("lead").want(200, "differs from most rows", "GET /actions/"+action.ID+"?show=odd", nil)
	f.contains(body, "9999<")
	if regexp.MustCompile(`… [0-9a-f]{16}`).MatchString(body) {
		t.Error("an abridged value is on the page")
	}
}
