package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

func TestABulkEditShowsItsOneStrayChange(t *testing.T) {
	s := newSite(t, fmt.Sprintf("servers:\n  files: {command: node, args: [%q, ./notes], trust_annotations: true}", programs.Server(t, "filesystem")))
	for n := 1; n <= 27; n++ {
		clauses := strings.Repeat(fmt.Sprintf("Clause of contract %d.\nAcme shall deliver on time.\n", n), 30)
		s.write(fmt.Sprintf("notes/%02d.md", n), clauses+"Payment is due in 30 days.\n")
	}
	for tool, write := range map[string]string{
		"write_file": `{"path": path, "content": edit(text)}`,
		"edit_file":  `{"path": path, "edits": [{"oldText": text, "newText": edit(text)}]}`,
	} {
		report := s.script(3, `for n in range(1, 28):
    path = f"{n:02}.md"
    text = call_tool("mcp:files:read_text_file", {"path": path})["content"]
    edit = lambda text: text.replace("Acme", "Initech").replace("30 days", "300 days" if n == 25 else "30 days")
    call_tool("mcp:files:`+tool+`", `+write+")")

		shown := string(s.run(0, "actions", "show", report.Action.ID))
		t.Log(shown)
		lines := strings.Split(shown, "\n")
		if len(lines) >= 80 {
			t.Errorf("it has %d lines", len(lines))
		}
		contains(t, strings.Join(lines[:3], "\n"), `27 files: "Acme" → "Initech" in 26, and 1 differs`, `row 25, file 25.md: also "30" → "300"`)
		contains(t, shown, `: "30" → "300", in "Payment is due in 300 days."`, "01.md, 02.md,", "show --full", "The script's line 5: call_tool(", "--keep-going")
		if full := string(s.run(0, "actions", "show", report.Action.ID, "--full")); strings.Count(full, "Initech shall") < 27*30 {
			t.Error("--full leaves something out")
		}
		preview := decoded[actions.Preview](s, 0, "actions", "show", report.Action.ID)
		contains(t, fmt.Sprint(preview.Summary, preview.Rows[24].Marks), "and 1 differs", `also "30" → "300"`)
	}

	report := s.script(3, `for n in range(1, 13):
    name = "anonymous_admin" if n == 7 else "verbose"
    edit = {"oldText": name + " = false", "newText": name + " = true"}
    call_tool("mcp:files:edit_file", {"path": f"{n}.ini", "edits": [edit]})`)
	shown := string(s.run(0, "actions", "show", report.Action.ID))
	contains(t, shown, `row 7, file 7.ini: "false" → "true" for "anonymous_admin"`)
}

func TestADeletionShowsWhatEachEntityHolds(t *testing.T) {
	file := filepath.Join(t.TempDir(), "memory.jsonl")
	s := newSite(t, fmt.Sprintf("servers:\n  memory: {command: node, args: [%q], env: {MEMORY_FILE_PATH: %q}, tools: {read_graph: {class: read_only}}}",
		programs.Server(t, "memory"), file))
	filled := s.script(3, `call_tool("mcp:memory:create_entities", {"entities": [
    {"name": name, "entityType": "project", "observations": [f"{name} is over budget", "stale"]} for name in ["Apollo", "Gemini", "Mercury"]]})`)
	s.approve(filled.Action)
	s.run(0, "runs", "resume", filled.RunID)

	report := s.script(3, `names = [e["name"] for e in call_tool("mcp:memory:read_graph")["entities"]]
call_tool("mcp:memory:delete_entities", {"entityNames": names[:2]})
call_tool("mcp:memory:delete_entities", {"entityNames": names[2:]})`)
	shown := string(s.run(0, "actions", "show", report.Action.ID))
	t.Log(shown)
	contains(t, shown, "3 entities: deleted", "Deletes entity Gemini (from read_graph on memory, at line 1)",
		`observations is ["Apollo is over budget","stale"]`, `observations is ["Mercury is over budget","stale"]`)
}
