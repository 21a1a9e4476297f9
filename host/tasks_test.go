package host_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

const job = `call_tool("mcp:t:job")`

func TestTheTaskOfServerEverything(t *testing.T) {
	f := start(t, fmt.Sprintf("  all: {command: node, args: [%q]}", programs.Server(t, "everything")))
	report := f.run(`print(call_tool("mcp:all:simulate-research-query", {"topic": "moats"}))`, host.AwaitingApproval)
	contains(t, f.approve(report, host.Completed).Stdout, "# Research Report: moats")
}

func tasksAt(url, keys string) string {
	return fmt.Sprintf("  t: {url: %q, allow_addresses: *lo, trust_annotations: true, %s}", url, keys)
}

func (f *fixture) taskStatuses() string {
	return string(f.run(`call_tool("mcp:t:statuses")`, host.Completed).Result)
}

func TestARowIsSettledByAskingForItsTask(t *testing.T) {
	for how, want := range map[string]struct {
		status    host.Status
		row, text string
	}{
		"well":      {host.Completed, "succeeded", `{"id":7}`},
		"refused":   {host.Failed, "failed", "not today"},
		"emptied":   {host.AwaitingResolution, "unknown", ""},
		"crashed":   {host.AwaitingResolution, "unknown", ""},
		"forgotten": {host.AwaitingResolution, "unknown", ""},
	} {
		t.Run(how, func(t *testing.T) {
			yaml := tasksAt(programs.Serve(t, "tasks.js", "http"), "tools: {job: {call_timeout: 1s}}")
			f := start(t, yaml)
			report := f.approve(f.run(job, host.AwaitingApproval), host.Running)
			contains(t, report.Warning, "row 1 is a task at its server")
			f.wantRows(report, "unknown")
			contains(t, f.action(report).States[0].TaskWarning(), "may still finish")

			f.restart(yaml)
			f.run(fmt.Sprintf(`call_tool("mcp:t:finish", {"how": %q})`, how), host.Completed)
			report = f.resume(report, want.status)
			f.wantRows(report, want.row)
			equal(t, f.action(report).States[0].SettledBy == "asking for its task", want.row != "unknown")
			contains(t, fmt.Sprint(string(report.Result), report.Error), want.text)
			equal(t, string(f.run(`len(call_tool("mcp:t:statuses"))`, host.Completed).Result), "1")
		})
	}
}

func TestAnotherDestinationIsNotAskedForATask(t *testing.T) {
	url := programs.Serve(t, "tasks.js", "http")
	f := start(t, tasksAt(url, "call_timeout: 1s"))
	report := f.approve(f.run(job, host.AwaitingApproval), host.Running)
	f.restart(tasksAt(url+"?staging", ""))
	f.run(`call_tool("mcp:t:finish", {"how": "well"})`, host.Completed)
	f.wantRows(f.resume(report, host.AwaitingResolution), "unknown")
}

func TestATaskThatAsksOrNeverEnds(t *testing.T) {
	url := programs.Serve(t, "tasks.js", "http")
	f := start(t, tasksAt(url, "tools: {job: {class: read_only, call_timeout: 1s}}"))
	contains(t, f.run(job, host.Failed).Error.Message, "ToolTimeout")
	equal(t, f.taskStatuses(), `["cancelled"]`)

	if testing.Short() {
		return
	}
	f.restart(tasksAt(url, ""))
	f.serve()
	report := f.run(job, host.AwaitingApproval)
	f.decide(report, actions.Decision{Approve: true})
	eventually(t, "the task starts", func() bool { return f.taskStatuses() == `["cancelled","working"]` })
	f.run(`call_tool("mcp:t:finish", {"how": "asking"})`, host.Completed)
	contains(t, f.action(f.resume(report, host.AwaitingResolution)).States[0].Note, "it asked for input", "Which branch?")
}

func TestAQuestionDuringACallIsQuoted(t *testing.T) {
	f := start(t, fmt.Sprintf("  t: {command: node, args: [%q], trust_annotations: true}", filepath.Join(programs.Peers(t), "tasks.js")))
	contains(t, f.run(`call_tool("mcp:t:ask")`, host.Failed).Error.Message, "it asked for input", `"Which region?"`)
}
