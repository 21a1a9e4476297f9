package host_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/testdata/mock"
)

func TestASourceOrAToolHasItsOwnTimeout(t *testing.T) {
	const reading = "slow({'ms': 1500})"
	f := start(t, "    call_timeout: 1m\nlimits: {call_timeout: 1s}")
	f.run(reading, host.Completed)
	equal(t, len(evidenceOn(f, "call_timeout", host.LimitsQuery{}).Hit.IDs), 0)

	// A run can still ask for less, but not for an approved row.
	less := config.Limits{CallTimeout: 900 * time.Millisecond}
	report, err := f.Run(f.Context(), host.Script{Code: prelude + reading, Limits: less})
	contains(t, f.expect(report, err, host.Failed).Error.Message, "ToolTimeout", "900ms")
	report, err = f.Run(f.Context(), host.Script{Code: prelude + "send({'to': 'a'})", Limits: less})
	f.expect(report, err, host.AwaitingApproval)
	f.server.OnCall(func(mock.Call) bool {
		time.Sleep(1500 * time.Millisecond)
		return true
	})
	f.approve(report, host.Completed)

	f = start(t, "    call_timeout: 1m\n    tools: {slow: {call_timeout: 200ms}}")
	contains(t, f.run(reading, host.Failed).Error.Message, "ToolTimeout", "200ms")

	f = start(t, fmt.Sprintf(`cli:
  local:
    call_timeout: 300ms
    env: {MOCK_MODE: filter, GORACE: atexit_sleep_ms=0}
    tools:
      hasty: {command: [%q], description: Read., class: read_only}
      patient: {command: [%[1]q], description: Read., class: read_only, call_timeout: 1m}`, os.Args[0]))
	contains(t, f.run(`call_tool("cli:local:hasty", {"ms": 1000})`, host.Failed).Error.Message, "ToolTimeout", "300ms")
	f.run(`call_tool("cli:local:patient", {"ms": 1000})`, host.Completed)
}

func TestAnIdleServerIsStoppedAndStartedAgain(t *testing.T) {
	f := start(t, fmt.Sprintf(`  child:
    command: %q
    env: {MOCK_MODE: plain, MOCK_LEDGER: ledger, GORACE: atexit_sleep_ms=0}
    trust_annotations: true
    idle_timeout: 200ms`, os.Args[0]))
	ledger := func() string {
		text, _ := os.ReadFile(filepath.Join(f.dir, "ledger"))
		return string(text)
	}
	starts := func() [][]string { return regexp.MustCompile(`pid (\d+)`).FindAllStringSubmatch(ledger(), -1) }
	hasStopped := func() bool {
		return !slices.ContainsFunc(starts(), func(start []string) bool {
			pid, _ := strconv.Atoi(start[1])
			process, err := os.FindProcess(pid)
			return err == nil && process.Signal(syscall.Signal(0)) == nil
		})
	}

	// A call that outlasts the timeout is not cut off.
	report := f.run(`call_tool("mcp:child:slow", {"ms": 700}); call_tool("mcp:child:send", {"to": "a"})`, host.AwaitingApproval)
	eventually(t, "the server has stopped", hasStopped)

	before := len(starts())
	contains(t, f.found("send a message"), "mcp:child:send")
	equal(t, len(starts()), before)

	f.approve(report, host.Completed)
	equal(t, len(regexp.MustCompile(`(?m)^send `).FindAllString(ledger(), -1)), 1)
	eventually(t, "the server has stopped again", hasStopped)
}
