package host_test

import (
	"fmt"
	"net/http"
	"os"
	"testing"

	"github.com/drawbridge/drawbridge/host"
)

func TestAWorkspaceKeepsABOMOutOfTheTextAndInTheFile(t *testing.T) {
	f := start(t, "workspaces: {w: {path: ./w}}")
	path := f.write("w/excel.csv", "\ufeffid,name\r\n1,Café\r\n")
	report := f.run(`import csv, io
file = call_tool("workspace:w:read", {"path": "excel.csv"})
print([row.get("id") for row in csv.DictReader(io.StringIO(file["content"]))])
piece = call_tool("workspace:w:read", {"path": "excel.csv", "limit": 4})
print(piece["content"], piece["next_offset"])
text = file["content"].replace("1,", "2,")
call_tool("workspace:w:write", {"path": "excel.csv", "version": file["version"], "content": text})`,
		host.AwaitingApproval)
	equal(t, report.Stdout, "['1']\nid,n 7\n")
	contains(t, f.action(report).Rows[0].Diff, "\n id,name", "\n+2,Café")
	f.approve(report, host.Completed)
	data, err := os.ReadFile(path)
	f.check(err)
	equal(t, string(data), "\ufeffid,name\r\n2,Café\r\n")
}

func TestAWorkspaceSearchNamesWhatItCouldNotDecode(t *testing.T) {
	f := start(t, "workspaces: {w: {path: ./w}}")
	f.write("w/bare16.txt", "C\x00a\x00f\x00\xe9\x00")
	f.write("w/clean.txt", "Café")
	f.write("w/marked16.txt", "\xff\xfeC\x00a\x00f\x00\xe9\x00")
	f.write("w/windows.txt", "Caf\xe9")
	report := f.run(`for glob in "*", "w*", "c*":
    found = call_tool("workspace:w:search", {"pattern": "Café", "glob": glob})
    print(len(found["matches"]), found["truncated"], *(file["path"] for file in found.get("unsearched", [])))`,
		host.Completed)
	equal(t, report.Stdout, "1 True marked16.txt windows.txt bare16.txt\n0 True windows.txt\n1 False\n")
}

const csvTool = "http: {api: {allow_addresses: *lo, tools: {csv: {url: %q, description: d, class: read_only}}}}"

func TestAnHTTPToolsTextHasNoBOM(t *testing.T) {
	url := listen(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("\ufeffid\r\n1\r\n")) })
	f := start(t, fmt.Sprintf(csvTool, url))
	equal(t, string(f.run(`call_tool("http:api:csv")`, host.Completed).Result), `"id\r\n1\r\n"`)
}

func TestAReadThatIsNotUTF8IsRefused(t *testing.T) {
	url := listen(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("Caf\xe9")) })
	f := start(t, fmt.Sprintf(csvTool, url))
	contains(t, f.run(`call_tool("http:api:csv")`, host.Failed).Error.Message, "the output of csv is not UTF-8")
}
