package mcpserver_test

import (
	"encoding/csv"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/bridge/web"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/mcpserver"
	"github.com/drawbridge/drawbridge/testdata/mock"
)

// These benchmarks measure discovery on public data, which is not part of the project.
var (
	toolE    = flag.String("toole", "", "a folder with ToolE's tools.json (name to description) and queries.csv (query, tool)")
	liveMCP  = flag.String("livemcpbench", "", "a folder with LiveMCPBench's tools.json (server to MCP tool definitions)")
	model    = flag.String("model", "", "a model to search by meaning with")
	endpoint = flag.String("endpoint", "", "the URL of an endpoint on loopback that serves that model")
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func data(b *testing.B, dir *string, name string) []byte {
	if *dir == "" {
		b.Skip("it needs the path of its data; see docs/measurements.md")
	}
	text, err := os.ReadFile(filepath.Join(*dir, name))
	check(b, err)
	return text
}

// open puts a host in front of one mock server for each list of definitions.
func open(t testing.TB, servers map[string][]string) *host.Session {
	cfg := config.Config{State: t.TempDir(), Servers: map[string]config.Server{}, Limits: config.Limits{PendingActions: 1000}}
	for name, definitions := range servers {
		cfg.Servers[name] = config.Server{URL: mock.With(definitions...).Listen(t), Access: config.Access{AllowAddresses: []web.Allowance{web.Loopback}}}
	}
	if *model != "" {
		cfg.Embeddings = &config.Embeddings{Model: *model, URL: *endpoint}
	}
	if *endpoint != "" {
		cfg.Embeddings.AllowAddresses = []web.Allowance{web.Loopback}
	}
	h, err := host.Open(t.Context(), cfg, host.Options{})
	check(t, err)
	t.Cleanup(func() { check(t, h.Close()) })
	session, err := h.As("")
	check(t, err)
	inspection, err := session.Inspect(t.Context()) // which completes the index
	check(t, err)
	if len(inspection.Warnings) > 0 {
		t.Fatal(inspection.Warnings)
	}
	return session
}

func connect(t testing.TB, session *host.Session) *mcp.ClientSession {
	server, err := mcpserver.New(session, "test")
	check(t, err)
	ours, theirs := mcp.NewInMemoryTransports()
	_, err = server.Connect(t.Context(), ours, nil)
	check(t, err)
	client, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), theirs, nil)
	check(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

func size(t testing.TB, value any) float64 {
	text, err := json.Marshal(value)
	check(t, err)
	return float64(len(text))
}

func queries(b *testing.B) [][]string { return readRows(b, toolE, "queries.csv") }

func readRows(b *testing.B, dir *string, name string) [][]string {
	rows, err := csv.NewReader(strings.NewReader(string(data(b, dir, name)))).ReadAll()
	check(b, err)
	return rows[1:]
}

func BenchmarkToolE(b *testing.B) {
	var tools map[string]string
	var definitions []string
	check(b, json.Unmarshal(data(b, toolE, "tools.json"), &tools))
	for name, description := range tools {
		text, _ := json.Marshal(map[string]string{"name": name, "description": description})
		definitions = append(definitions, string(text))
	}
	session, rows := open(b, map[string][]string{"toole": definitions}), queries(b)
	var gain, hits, refused [2]float64 // of the even rows, and the odd
	for i, row := range rows {
		found, err := session.Search(b.Context(), row[0], 5)
		check(b, err)
		if found.Note != "" {
			refused[i%2]++
		}
		for rank, hit := range found.Results {
			if hit.Tool == "mcp:toole:"+row[1] {
				gain[i%2], hits[i%2] = gain[i%2]+1/math.Log2(float64(rank+2)), hits[i%2]+1
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	for i, half := range []string{"even-", "odd-"} {
		b.ReportMetric(gain[i]/float64(len(rows)/2), half+"nDCG@5")
		b.ReportMetric(hits[i]/float64(len(rows)/2), half+"hit@5")
		b.ReportMetric(refused[i]/float64(len(rows)/2), half+"nothing-fits")
	}
}

// BenchmarkAgentQueries counts, among LiveMCPBench's tools, the queries that find a right tool or are told that
// nothing fits.
func BenchmarkAgentQueries(b *testing.B) {
	servers, _ := liveServers(b)
	session := open(b, servers)
	for _, set := range []string{"tuning", "held-out", "second"} {
		b.Run(set, func(b *testing.B) {
			counts := map[string]float64{}
			for _, row := range readRows(b, new("../../testdata/search"), set+".csv") {
				found, err := session.Search(b.Context(), row[0], 5)
				check(b, err)
				kind := "fitting"
				if row[1] == "" {
					kind = "unfitting"
				}
				counts[kind]++
				if found.Note != "" {
					counts[kind+"-told-nothing-fits"]++
				}
				isRight := func(hit bridge.Summary) bool {
					label := strings.Replace(strings.TrimPrefix(hit.Tool, "mcp:"), ":", "/", 1)
					return slices.Contains(strings.Split(row[1], "|"), label)
				}
				if slices.ContainsFunc(found.Results, isRight) {
					counts["in-top-five"]++
				}
			}
			b.ReportMetric(0, "ns/op")
			for unit, count := range counts {
				b.ReportMetric(count, unit)
			}
		})
	}
}

func liveServers(b *testing.B) (servers map[string][]string, all []json.RawMessage) {
	var lists map[string][]json.RawMessage
	check(b, json.Unmarshal(data(b, liveMCP, "tools.json"), &lists))
	servers = map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(lists)) {
		for _, definition := range lists[name] {
			servers[name], all = append(servers[name], string(definition)), append(all, definition)
		}
	}
	return servers, all
}

// BenchmarkLiveMCP runs each tool's snippet, which pauses only if its arguments pass the
// schema. For the sizes, it searches by each tool's name in words, and reads that tool's document.
func BenchmarkLiveMCP(b *testing.B) {
	servers, all := liveServers(b)
	session, ctx := open(b, servers), b.Context()
	client := connect(b, session)
	call := func(name, key, value string) float64 {
		result, err := client.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: map[string]string{key: value}})
		check(b, err)
		return float64(len(result.Content[0].(*mcp.TextContent).Text))
	}
	tools, err := session.Tools(ctx)
	check(b, err)
	var valid, passing, unchecked, lookUps float64
	for _, t := range tools.Results {
		document, err := session.Document(ctx, t.ID)
		check(b, err)
		report, err := session.Run(ctx, host.Script{Code: document.Snippet})
		check(b, err)
		if report.Status == host.AwaitingApproval {
			valid, passing = valid+1, passing+1
		} else if b.Log(report.Error.Message); strings.HasPrefix(report.Error.Message, "InvalidArguments") {
			valid++
		}
		words := strings.NewReplacer("_", " ", "-", " ").Replace(t.ID[strings.LastIndex(t.ID, ":")+1:])
		lookUps += call("knowledge_search", "query", words) + call("read_document", "id", t.ID)
	}
	inspection, err := session.Inspect(ctx)
	check(b, err)
	for _, server := range inspection.Servers {
		for _, t := range server.Tools {
			if t.Note != "" {
				b.Log(t.Tool, t.Note)
				unchecked++
			}
		}
	}
	ours, err := client.ListTools(ctx, nil)
	check(b, err)
	b.ReportMetric(0, "ns/op")
	for unit, value := range map[string]float64{
		"defined": float64(len(all)), "loaded": float64(len(tools.Results)), "valid-python": valid, "pass-schema": passing - unchecked, "unusable-schemas": unchecked,
		"B/listing-all": size(b, all), "B/our-tools": size(b, ours.Tools), "B/search-and-document": lookUps / float64(len(tools.Results)),
	} {
		b.ReportMetric(value, unit)
	}
}

// BenchmarkSearchScaling repeats LiveMCPBench's tools under new names, 50 to a server, and asks ToolE's queries at both sizes in turn.
func BenchmarkSearchScaling(b *testing.B) {
	_, all := liveServers(b)
	rows := queries(b)
	var sessions [2]*host.Session
	var times [2][]time.Duration
	for s, count := range []int{1000, 10_000} {
		servers := map[string][]string{}
		for i := range count {
			var definition map[string]any
			check(b, json.Unmarshal(all[i%len(all)], &definition))
			definition["name"] = fmt.Sprint(definition["name"], "_", i)
			text, _ := json.Marshal(definition)
			name := fmt.Sprint("server", i/50)
			servers[name] = append(servers[name], string(text))
		}
		sessions[s] = open(b, servers)
		began := time.Now()
		_, err := sessions[s].Search(b.Context(), "build the index", 5)
		check(b, err)
		b.Logf("indexing %d tools took %s", count, time.Since(began))
	}
	for _, row := range rows {
		for s, session := range sessions {
			began := time.Now()
			_, err := session.Search(b.Context(), row[0], 5)
			check(b, err)
			times[s] = append(times[s], time.Since(began))
		}
	}
	median := func(s int) float64 { return slices.Sorted(slices.Values(times[s]))[len(rows)/2].Seconds() * 1000 }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(0), "ms/1000-tools")
	b.ReportMetric(median(1), "ms/10000-tools")
	b.ReportMetric(median(1)/median(0), "ratio")
}
