package host_test

import (
	"strings"
	"testing"

	"github.com/drawbridge/drawbridge/host"
)

func TestOrdinarySettingsAreNotRedactedAndAReportSaysWhatIs(t *testing.T) {
	t.Setenv("STAGE", "production")
	f := start(t, `    headers: {Max-Tokens: "100000", X-Stage: "${STAGE}", X-Token: open-sesame}`)
	report := f.run(`echo({"n": 100000, "stage": "production"})`, host.Completed)
	equal(t, string(report.Result), `{"n":100000,"stage":"production"}`)
	equal(t, report.Redacted, "")

	f.server.Set("file", "open-sesame and open-sesame")
	report = f.run(`n = len(get({"key": "file"})["value"]); send({"to": "a"})`, host.AwaitingApproval)
	contains(t, report.Redacted, "2 in all")
	contains(t, f.approve(report, host.Completed).Redacted, "2 in all")
}

func TestAMangledMarkerIsRefusedWithAWayThatWorks(t *testing.T) {
	f := start(t, "")
	address := "postgres://app:" + strings.Repeat("k9", 4) + "@db/x"
	f.server.Set("file", "old "+address)
	const read = `text = get({"key": "file"})["value"]` + "\n"
	for _, change := range []string{`title()`, `replace("-", "_")`, `replace("-", " ")`, `swapcase()`} {
		report := f.run(read+`send({"to": text.`+change+`})`, host.Failed)
		contains(t, report.Error.Message, "redaction marker", "keep_patterns: true")
	}
	f.restart("    tools: {get: {keep_patterns: true}}")
	f.approve(f.run(read+`send({"to": text.replace("old", "new")})`, host.AwaitingApproval), host.Completed)
	f.wantWrites(`send {"to":"new ` + address + `"}`)
}

func TestAGuideWithAStandInCanBeEdited(t *testing.T) {
	f := start(t, "")
	f.server.Set("guide", "Snd Bearer YOUR_TOKEN_GOES_HERE_PLEASE")
	report := f.run(`send({"to": get({"key": "guide"})["value"].replace("Snd", "Send")})`, host.AwaitingApproval)
	f.approve(report, host.Completed)
	f.wantWrites(`send {"to":"Send Bearer YOUR_TOKEN_GOES_HERE_PLEASE"}`)
}
