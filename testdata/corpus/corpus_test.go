package corpus

import (
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/drawbridge/drawbridge/testdata/mock"
)

func TestMain(m *testing.M) {
	mock.OfficeMain()
	os.Exit(m.Run())
}

func writesOf(t *testing.T, servers *Servers, script Script) map[string][]string {
	t.Helper()
	if err := servers.RunNative(script); err != nil {
		t.Fatal(err)
	}
	return servers.Writes()
}

func TestScriptsRepeatTheirWrites(t *testing.T) {
	for _, script := range Scripts() {
		t.Run(script.Name, func(t *testing.T) {
			t.Parallel()
			servers := NewServers(t)
			first := writesOf(t, servers, script)
			count := 0
			for server, writes := range first {
				count += len(writes)
				if !slices.Contains(script.Servers(), server) {
					t.Errorf("wrote to %s, which is not among %v", server, script.Servers())
				}
			}
			if count < 2 {
				t.Errorf("made %d writes, want at least 2", count)
			}
			servers.Reset()
			if diff := cmp.Diff(first, writesOf(t, servers, script)); diff != "" {
				t.Errorf("the second run differs:\n%s", diff)
			}
		})
	}
}

func TestEveryThirdScriptIsHeldOut(t *testing.T) {
	for index, script := range Scripts() {
		third := index%3 == 2
		if script.HeldOut != third {
			t.Errorf("%s: HeldOut is %t", script.Name, script.HeldOut)
		}
	}
}

func TestNativeAPIAndLedger(t *testing.T) {
	const code = `
import asyncio, datetime, uuid
from drawbridge import InvalidArguments, ToolNotFound

subject = f"{uuid.uuid4()} {datetime.datetime(2031, 1, 2).isoformat()} 2025-03-17"
assert await call_tool("office:create_ticket", {"tags": ("<a>",), "subject": subject}) == "Created ticket T-123"
refused, missing, unsendable = call_tools([
    ("office:cancel_event", {}),
    ("office:absent", {}),
    ("office:cancel_event", {"event_id": {1}}),
])
assert type(refused) is ToolError and refused.tool == "office:cancel_event"
assert type(missing) is ToolNotFound
assert type(unsendable) is InvalidArguments
ticket, = await asyncio.gather(call_tool_async("office:get_ticket", {"ticket_id": "T-123"}))
assert ticket["subject"] == subject
return 1
raise AssertionError
`
	want := map[string][]string{"office": {
		`create_ticket {"subject":"<uuid> <time> 2025-03-17","tags":["<a>"]}`,
		`cancel_event {}`,
	}}
	servers := NewServers(t)
	if diff := cmp.Diff(want, writesOf(t, servers, Script{Name: "api", Code: code})); diff != "" {
		t.Error(diff)
	}
	// The ticket outlasts the server's process, but not a reset.
	reader := Script{Name: "reader", Code: `call_tool("office:get_ticket", {"ticket_id": "T-123"})`}
	if err := servers.RunNative(reader); err != nil {
		t.Error(err)
	}
	servers.Reset()
	if err := servers.RunNative(reader); err == nil {
		t.Error("the ticket outlasted a reset")
	}
}
