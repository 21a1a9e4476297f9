package host_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"image/png"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/mcpserver"
	"github.com/drawbridge/drawbridge/sandbox"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

const dataImports = "import io, numpy as np, pandas as pd, matplotlib.pyplot as plt\n"

var dataPython struct {
	once    sync.Once
	sandbox *sandbox.Sandbox
	err     error
}

// startData is start on the data bundle.
func startData(t *testing.T, yaml string) *fixture {
	bundle := programs.DataBundle(t)
	dataPython.once.Do(func() {
		dataPython.sandbox, dataPython.err = sandbox.Open(context.Background(), sandbox.Options{Python: bundle})
	})
	f := prepare(t)
	f.check(dataPython.err)
	f.options.Sandbox = dataPython.sandbox
	f.open(fmt.Sprintf("%s\npython: %q", yaml, bundle))
	return f
}

func TestAnalysesPrintWhatNativePandasDoes(t *testing.T) {
	f := startData(t, "")
	text, err := os.ReadFile("../testdata/analyses/everyday.py")
	f.check(err)
	parts := strings.Split(string(text), "\n# %% ")
	for _, part := range parts[1:] {
		name, code, _ := strings.Cut(part, "\n")
		t.Run(name, func(t *testing.T) {
			native := exec.Command(programs.DataPython(t), "-I", "-Xutf8", "-c", parts[0]+code)
			native.Dir = t.TempDir()
			want, err := native.Output()
			if err != nil || len(want) == 0 {
				t.Fatal("native pandas:", err)
			}
			report, err := f.Run(t.Context(), host.Script{Code: parts[0] + code})
			if err != nil || report.Error != nil {
				t.Fatal(err, report.Error)
			}
			equal(t, report.Stdout, string(want))
		})
	}
}

func TestValuesOfNumpyAndPandas(t *testing.T) {
	f := startData(t, "")
	for value, want := range map[string]string{
		`[np.int64(2**60), np.float32(0.1), np.float64(2), np.True_, np.str_("a")]`:      `[1152921504606846976,0.1,2.0,true,"a"]`,
		`np.array([[1.5, np.nan]], "f4"), np.array(3), np.ma.array([1, 2], mask=[0, 1])`: `[[[1.5,null]],3,[1,null]]`,
		`[pd.NaT, pd.NA, np.datetime64("NaT", "s"), np.datetime64("2026-01-02")]`:        `[null,null,null,"2026-01-02"]`,
		`np.array(["2026-01-02T03:04"], "M8[ns]"), pd.Timestamp("2026-01-02", tz="UTC")`: `[["2026-01-02T03:04:00"],"2026-01-02T00:00:00+00:00"]`,
		`[pd.Timedelta("90min"), pd.Period("2026Q1"), pd.Categorical(["a", None])]`:      `["P0DT1H30M0S","2026Q1",["a",null]]`,
		`pd.DataFrame({"n": [2**60, 2], "x": [0.5, None], "s": ["a", None]})[::-1]`:      `[{"n":2,"x":null,"s":null},{"n":1152921504606846976,"x":0.5,"s":"a"}]`,
		`pd.DataFrame({"k": [7, 7], "n": [1, 2]}).groupby("k").sum()`:                    `[{"k":7,"n":3}]`,
		`pd.DataFrame({"k": [7], "n": [1]}).groupby("k").agg(["sum"]), np.dtype("f4")`:   `[[{"k":7,"n, sum":1}],"float32"]`,
		`pd.Series([1, None], dtype="Int64"), pd.Series({"a": 1}), pd.Index([3])`:        `[[1,null],{"a":1},[3]]`,
	} {
		report := f.run(dataImports+`v = `+value+"\n"+`[echo({"v": v})["v"], v]`, host.Completed)
		equal(t, string(report.Result), "["+want+","+want+"]")
	}
	for value, want := range map[string]string{
		`np.nan`:                        "for a missing value, pass None",
		`np.array([np.inf])`:            `arguments['v'][0] is the float inf`,
		`pd.Series([1, 2], ["a", "a"])`: "its labels repeat",
		`np.complex128(1)`:              "has type complex",
	} {
		contains(t, f.run(dataImports+`echo({"v": `+value+`})`, host.Failed).Error.Message, "InvalidArguments", want)
	}

	const gappy = dataImports + `table = pd.DataFrame({"v": [None, 1.5]})` + "\n"
	equal(t, string(f.run(gappy+`{"rows": table}`, host.Completed).Result), `{"rows":[{"v":null},{"v":1.5}]}`)
	equal(t, string(f.run(gappy+`[echo(row) for _, row in table.iterrows()]`, host.Completed).Result), `[{"v":null},{"v":1.5}]`)
	equal(t, string(f.run(gappy+`table.v[0]`, host.Completed).Result), `"nan"`)

	var table string
	f.check(json.Unmarshal(f.run(dataImports+`pd.DataFrame({"n": range(100_000)})`, host.Completed).Result, &table))
	contains(t, table, "99999  99999", "[100000 rows x 1 columns]")
	equal(t, strings.Count(table, "\n"), 23)
}

func TestAPlanFromATableIsOneReviewAndReplaysExactly(t *testing.T) {
	f := startData(t, "")
	const code = dataImports + `table = pd.DataFrame({"a": np.random.rand(3), "b": np.random.default_rng().integers(2**40, size=3)})
for row in table.sample(frac=1).itertuples():
    send({"to": f"{row.a} {row.b}"})
print(np.random.randint(2**40))`
	first := f.run(code, host.AwaitingApproval)
	f.approve(first, host.Completed)
	f.wantRows(first, "succeeded succeeded succeeded")
	f.approve(f.run(code, host.AwaitingApproval), host.Completed)
	seen := map[string]bool{}
	for _, write := range f.server.Writes() {
		seen[strings.Fields(write)[1]] = true
	}
	equal(t, len(seen), 6)
}

func TestLimitsStopARunawayInsideNumpy(t *testing.T) {
	f := startData(t, "limits: {cpu: 1s, memory: 128MiB}")
	for code, limit := range map[string]string{
		`np.broadcast_to(1.0, 10**13).sum()`:      "cpu",
		`np.linalg.svd(np.random.rand(800, 800))`: "cpu",
		`np.ones(20_000_000)`:                     "memory",
		`np.empty(2**32 + 8, "u1")`:               "memory",
		`np.empty(2**48 + 8, "u1")`:               "memory",
	} {
		equal(t, f.run(dataImports+code, host.Failed).Error.Limit, limit)
	}
	equal(t, string(f.run(dataImports+`np.ones(10_000_000).sum()`, host.Completed).Result), "10000000.0")
}

func TestATableSurvivesInAThread(t *testing.T) {
	f := startData(t, "")
	inThread := func(code string) *host.Report {
		report, err := f.Run(t.Context(), host.Script{Code: code, Thread: "q3"})
		return f.expect(report, err, host.Completed)
	}
	first := inThread(dataImports + `table = pd.DataFrame({"n": range(200_000)}); table.head().plot(); plt.savefig("a.svg")`)
	equal(t, len(first.Images), 1)
	f.restart(fmt.Sprintf("python: %q", programs.DataBundle(t)))
	second := inThread(`plt.title("Again"); plt.savefig("b.png"); table.n.sum()`)
	equal(t, string(second.Result), "19999900000")
	equal(t, []any{len(second.Images), second.Images[0].Name}, []any{1, "b.png"})
}

func TestFilesMoveBetweenAWorkspaceAndPandas(t *testing.T) {
	f := startData(t, "workspaces: {files: {path: files}}")
	f.write("files/in.csv", "\ufeffname,n\r\n"+strings.Repeat("Zoë,2\r\n", 700_000)) // more than one read gives
	report := f.run(dataImports+`totals = pd.read_csv(read_workspace_file("files", "in.csv")).groupby("name").sum()
totals.to_excel(workbook := io.BytesIO())
write_workspace_file("files", "out.xlsx", workbook)
write_workspace_file("files", "in.csv", totals.to_csv(), version=read_workspace_file("files", "in.csv").version)`,
		host.AwaitingApproval)
	f.approve(report, host.Completed)
	f.wantRows(report, "succeeded succeeded")
	report = f.run(dataImports+`[read(read_workspace_file("files", path)) for read, path in [(pd.read_excel, "out.xlsx"), (pd.read_csv, "in.csv")]]`,
		host.Completed)
	equal(t, string(report.Result), `[[{"name":"Zoë","n":1400000}],[{"name":"Zoë","n":1400000}]]`)
}

func TestWhichChartsComeBack(t *testing.T) {
	f := startData(t, "")
	for code, want := range map[string]string{
		`plt.plot([1, 2]); None`: "",
		`plt.plot([1, 2]); plt.figure().gca().bar("a", 1); plt.show()`:                   "[][]",
		`plt.plot([1, 2]); plt.savefig("a.pdf"); plt.show()`:                             "[a.pdf]",
		`for y in 1, 2: plt.clf(); plt.bar("a", y); plt.savefig(f"{y}.png")`:             "[1.png][2.png]",
		`pd.DataFrame({"a": [1], "b": [2]}).hist()`:                                      "[]",
		`plt.bar(["a", "b"], [1, 2])`:                                                    "[]",
		`plt.subplots(1, 2)`:                                                             "[]",
		`plt.plot([1, 2]); plt.title("Sales")`:                                           "[]",
		`pd.Series([1, 3]).plot()`:                                                       "[]",
		`plt.imshow(np.random.rand(600, 600)); plt.savefig("a.png", dpi=400)`:            "[a.png]",
		`for y in range(7): plt.figure(figsize=(1, 1)).text(0, 0, y).figure.show()`:      "[][][][][][]",
		`import drawbridge._wire as w; w.finish("returned", images=[["x", b"\x89PNG"]])`: "",
	} {
		names := ""
		for _, image := range f.run(dataImports+code, host.Completed).Images {
			names += "[" + image.Name + "]"
		}
		equal(t, code+names, code+want)
	}
	equal(t, len(f.run(dataImports+`plt.plot([1]); plt.show(); 1 / 0`, host.Failed).Images), 1)
}

func TestAChartReachesAnMCPClient(t *testing.T) {
	f := startData(t, "")
	server, err := mcpserver.New(f.Session, "test")
	f.check(err)
	serverEnd, clientEnd := mcp.NewInMemoryTransports()
	_, err = server.Connect(t.Context(), serverEnd, nil)
	f.check(err)
	client, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), clientEnd, nil)
	f.check(err)
	defer client.Close()

	tools, err := client.ListTools(t.Context(), nil)
	f.check(err)
	described, _ := json.Marshal(tools)
	contains(t, string(described), "matplotlib, numpy, openpyxl, pandas", "comes back as an image")

	code := dataImports + `plt.bar(["a"], [1], color="#ff0000"); plt.savefig("chart.png")`
	result, err := client.CallTool(t.Context(), &mcp.CallToolParams{Name: "execute_python", Arguments: map[string]any{"code": code}})
	f.check(err)
	contains(t, result.Content[0].(*mcp.TextContent).Text, `"images":[{"name":"chart.png","width":640,"height":480}]`)
	chart, err := png.Decode(bytes.NewReader(result.Content[1].(*mcp.ImageContent).Data))
	f.check(err)
	red, green, _, _ := chart.At(320, 240).RGBA()
	equal(t, []uint32{red, green}, []uint32{0xffff, 0})
}

func TestAMissingPackageHasAdviceForEachInterpreter(t *testing.T) {
	contains(t, start(t, "").run("import pandas", host.Failed).Error.Message, "use csv", "`drawbridge python use data`")
	contains(t, startData(t, "").run("import polars", host.Failed).Error.Message, "use pandas.")
}
