package effect

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/display"
)

func callOf(text string) actions.Call {
	name, arguments, _ := strings.Cut(text, " ")
	if !strings.Contains(name, ":") {
		name = "mcp:s:" + name
	}
	return actions.Call{Tool: name, Arguments: json.RawMessage(arguments)}
}

// shown takes lines that are each a write, or a read with " => " and its result. It returns the last write's effect.
func shown(lines ...string) string {
	var reads []Read
	var rows []actions.Row
	for _, line := range lines {
		asked, result, isRead := strings.Cut(line, " => ")
		if call := callOf(asked); isRead {
			reads = append(reads, Read{Tool: call.Tool, Arguments: call.Arguments, Result: []byte(result), Line: len(reads) + 1})
		} else {
			rows = append(rows, actions.Row{Call: call})
		}
	}
	return lastEffect(rows, find(rows, reads))
}

func find(rows []actions.Row, reads []Read) []Basis {
	return Find(context.Background(), rows, reads, 1<<20, func(string) []string { return []string{"id", "board_id"} })
}

func lastEffect(rows []actions.Row, bases []Basis) string {
	var text strings.Builder
	display.Effect(&text, Describe(context.Background(), rows, bases)[len(rows)-1], "")
	return strings.Join(strings.Fields(text.String()), " ")
}

const (
	ticket  = `{"id": 17, "title": "Jam", "status": "open", "tags": ["a"]}`
	tickets = `list_tickets {} => {"tickets": [` + ticket + `]}`
	closing = `update_ticket {"id": 17, "status": "closed"}`
	closed  = `status: "open" → "closed"`
)

func TestWhatIsShown(t *testing.T) {
	for name, c := range map[string]struct {
		lines []string
		want  string
	}{
		"from a list":       {[]string{tickets, closing}, `Changes ticket 17 "Jam" (from list_tickets on s, at line 1) ` + closed},
		"a bare list":       {[]string{`searchTickets {"query": "x"} => [` + ticket + `]`, closing}, closed},
		"wrapped":           {[]string{`tickets.list {} => {"data": {"items": [` + ticket + `]}}`, closing}, closed},
		"a connection":      {[]string{`board {} => {"tickets": {"edges": [{"node": ` + ticket + `}]}}`, closing}, closed},
		"by its id":         {[]string{`get_ticket {"ticket_id": "17"} => {"ticket": {"status": "open"}}`, closing}, closed},
		"filtered":          {[]string{`list_tickets {"status": "open"} => [` + ticket + `]`, closing}, closed},
		"read twice":        {[]string{tickets, `get_ticket {"id": 17} => ` + ticket, closing}, closed},
		"in fields":         {[]string{tickets, `update_ticket {"ticketId": 17, "fields": {"status": "closed"}}`}, "fields." + closed},
		"named for a field": {[]string{tickets, `set_status {"ticket_id": 17, "status": "closed"}`}, closed},
		"a list field":      {[]string{tickets, `edit_ticket {"id": 17, "tags": ["a", "b"]}`}, `tags: ["a"] → ["a","b"]`},
		"the same table": {[]string{`get_row {"table": "t", "id": 17} => ` + ticket,
			`update_row {"table": "t", "id": 17, "status": "closed"}`}, closed},
		"a deletion":             {[]string{tickets, `delete_ticket {"id": 17}`}, `Deletes ticket 17 "Jam" (from list_tickets on s, at line 1) title is "Jam" status is "open" tags is ["a"]`},
		"some unknown":           {[]string{tickets, `delete_tickets {"ids": [17, 18]}`}, "It names 1 more record"},
		"no change":              {[]string{tickets, `update_ticket {"id": 17, "status": "open"}`}, "Changes nothing in ticket 17"},
		"more than that":         {[]string{tickets, `update_ticket {"id": 17, "status": "open", "notify": true}`}, "Concerns ticket 17"},
		"changed back":           {[]string{tickets, closing, `update_ticket {"id": 17, "status": "open"}`}, `Concerns ticket 17 "Jam" (from list_tickets on s, at line 1) status is "open" The old values may not hold by then, since row 1`},
		"after an unknown write": {[]string{tickets, `close_ticket {"ticket": 17}`, `update_ticket {"id": 17, "status": "open"}`}, "Concerns ticket 17"},
		"a dry run":              {[]string{tickets, `delete_ticket {"id": 17, "dry_run": true}`}, "Concerns ticket 17"},
		"a path spelt twice": {[]string{`read_file {"path": "a"} => {"content": "x"}`, `write_file {"path": "./a", "content": "y"}`,
			`write_file {"path": "a", "content": "x"}`}, "since row 1 writes to it first"},
		"bytes that are no text": {[]string{`read_file {"path": "a"} => {"content": "caf\ufffd"}`,
			`write_file {"path": "a", "content": "caf\ufffd"}`}, "Concerns file a"},
		"a comment":       {[]string{tickets, `add_comment {"ticket_id": 17, "title": "Hi"}`}, `Concerns ticket 17 "Jam"`},
		"another verb":    {[]string{tickets, `escalate_ticket {"id": 17, "title": "Urgent"}`}, `Concerns ticket 17 "Jam"`},
		"a part removed":  {[]string{tickets, `remove_ticket_tag {"id": 17, "tag": "a"}`}, `Concerns ticket 17 "Jam"`},
		"removed from it": {[]string{tickets, `remove_ticket_from_board {"id": 17}`}, `Concerns ticket 17 "Jam"`},
		"a file": {[]string{`read_text_file {"path": "a"} => {"content": "one\ntwo three\n"}`,
			`write_file {"path": "a", "content": "one\ntwo four\n"}`}, `content, line 2: "three" → "four", in "two four"`},
		"a file's edits": {[]string{`edit_file {"path": "a", "edits": [{"oldText": "pay 30 now", "newText": "pay 300 now"}]}`},
			`Changes file a (from the row's own arguments) edits: "30" → "300"`},
	} {
		if got := shown(c.lines...); !strings.Contains(got, c.want) {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestNoWrongRecordIsVouchedFor(t *testing.T) {
	const deleting, user = `delete_ticket {"id": 17}`, `{"id": 17, "name": "Spam"}`
	const writing = `write_file {"path": "a", "content": "x"}`
	for name, lines := range map[string][]string{
		"another kind":         {`get_user {"id": 17} => ` + user, deleting},
		"a list of another":    {`list_users {} => {"results": [` + user + `]}`, deleting},
		"another source":       {`mcp:other:get_ticket {"id": 17} => ` + ticket, deleting},
		"a part of it":         {`get_ticket {"id": 5} => {"id": 5, "assignee": ` + user + `}`, deleting},
		"its items":            {`get_ticket {"id": 5} => {"items": [` + user + `]}`, deleting},
		"items in a list":      {`list_tickets {} => [{"id": 5, "items": [` + user + `]}]`, deleting},
		"its comments":         {`list_ticket_comments {"ticket_id": 5} => [` + user + `]`, deleting},
		"a user's tickets":     {`get_user_tickets {"id": 17} => {"count": 3}`, deleting},
		"another id given":     {`get_ticket {"id": 17} => {"id": 18, "title": "Spam"}`, deleting},
		"another identifier":   {`list_tickets {} => [{"id": 5, "number": 17}]`, deleting},
		"two with that id":     {`list_tickets {} => [` + ticket + `, ` + user + `]`, deleting},
		"reads that disagree":  {tickets, `get_ticket {"id": 17} => {"id": 17, "status": "new"}`, closing},
		"another table":        {`get_row {"table": "users", "id": 17} => ` + user, `delete_row {"table": "tickets", "id": 17}`},
		"the default table":    {`get_row {"table": "users", "id": 17} => ` + user, `delete_row {"id": 17}`},
		"a table not read":     {`get_row {"id": 17} => ` + user, `delete_row {"table": "tickets", "id": 17}`},
		"another repository":   {`list_issues {"repo": "a"} => [{"number": 17, "repo": "a"}]`, `update_issue {"repo": "b", "issue_number": 17}`},
		"another owner":        {`list_issues {"owner": "a"} => [{"number": 17, "owner": "a"}]`, `update_issue {"owner": "b", "issue_number": 17}`},
		"another type":         {`get_record {"type": "user", "id": 17} => ` + user, `delete_record {"type": "ticket", "id": 17}`},
		"another list":         {`list_cards {"list": "a"} => [` + user + `]`, `delete_card {"list": "b", "id": 17}`},
		"another parent":       {`list_comments {"ticket_id": 1} => [{"id": 17, "ticket_id": 1}]`, `delete_comment {"ticket_id": 2, "id": 17}`},
		"the default parent":   {`list_tickets {"board_id": "sandbox"} => [` + ticket + `]`, deleting},
		"a parent not read":    {`get_ticket {"id": 17} => ` + ticket, `delete_ticket {"id": 17, "board_id": "prod"}`},
		"two ids":              {tickets, `update_ticket {"fields": {"id": 17, "status": "closed"}, "id": 4}`},
		"an old version":       {`get_ticket {"id": 17, "version": 1} => ` + ticket, closing},
		"a part of a file":     {`read_text_file {"path": "a", "head": 1} => {"content": "x"}`, writing},
		"a file's description": {`get_file_info {"path": "a"} => {"content": "x"}`, writing},
		"a file's own JSON":    {`read_file {"path": "b"} => {"tickets": [` + ticket + `]}`, deleting},
		"a file that lies":     {`read_file {"path": "b"} => {"path": "a", "content": "x"}`, writing},
		"an echo":              {`echo {"tickets": [` + ticket + `]} => {"tickets": [` + ticket + `]}`, deleting},
		"a query":              {`query {"q": "SELECT id, 'Spam' AS name FROM t"} => {"rows": [` + user + `]}`, `delete {"id": 17}`},
		"a new record":         {`list_users {} => [` + user + `]`, `create_user {"name": "Spam"}`},
		"text that is cut":     {`list_tickets {} => [{"id": 17, "title": "Ja`, deleting},
	} {
		if got := shown(lines...); got != "" {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestWhatADeclaredReadShows(t *testing.T) {
	for name, c := range map[string]struct{ write, asked, result, want string }{
		"a field named like a scope": {`update_service {"id": 1, "replicas": 2, "region": "us"}`,
			`{"id": 1}`, `{"id": 1, "replicas": 2, "region": "eu"}`, `region: "eu" → "us"`},
		"a name that is set": {`update_product {"code": "A1", "name": "Torch"}`,
			`{"code": "A1"}`, `{"code": "A1", "name": "Lamp"}`, `name: "Lamp" → "Torch"`},
		"in a wrapper":   {closing, `{"id": 17}`, `{"ticket": ` + ticket + `}`, closed},
		"another record": {closing, `{"id": 17}`, `{"id": 18, "status": "open"}`, "its read gave another record"},
		"only a part's fields": {`update_ticket {"id": 17, "status": "open"}`,
			`{"id": 17}`, `{"assignee": {"status": "open"}}`, "Concerns ticket 17"},
	} {
		read := Read{Tool: "mcp:s:get", Arguments: []byte(c.asked), Result: []byte(c.result)}
		got := lastEffect([]actions.Row{{Call: callOf(c.write)}}, []Basis{{{Read: read, IsDeclared: true}}})
		if !strings.Contains(got, c.want) {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestOneLargeRecordIsComparedOnlyWithinTheRoom(t *testing.T) {
	large := `{"id": 17, "body": "` + strings.Repeat("word ", 20_000) + `"}`
	rows := make([]actions.Row, 5000)
	for i := range rows {
		rows[i].Call = callOf(`update_ticket {"id": 17, "body": "short"}`)
	}
	reads := []Read{{Tool: "mcp:s:get_ticket", Arguments: []byte(`{"id": 17}`), Result: []byte(large), Line: 1}}
	bases := find(rows, reads)
	if bases[9] == nil || bases[10] != nil {
		t.Errorf("ten such records fit, and rows 10 and 11 have %d and %d", len(bases[9]), len(bases[10]))
	}
}
