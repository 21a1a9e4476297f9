package main

import (
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/drawbridge/drawbridge/bridge/source"
)

const searchQueries = "testdata/search/tuning.csv"

// search compares a host that has the recommended model with one that searches by words alone.
func (b *bench) search() {
	if *tools == "" {
		return
	}
	var lists map[string][]*mcp.Tool
	check(json.Unmarshal(must(os.ReadFile(*tools)), &lists))
	listener := listTools(lists)
	defer listener.Close()
	servers, count := "servers:\n", 0
	for name, list := range lists {
		servers += fmt.Sprintf("  %q: {url: %q, allow_addresses: [loopback]}\n", name, listener.URL+"/"+url.PathEscape(name))
		count += len(list)
	}
	const model = "embeddings: {model: " + source.RecommendedModel + "}\n"
	output(exec.Command(b.program, "check", "--config", b.writeConfig(model))) // so that no download is timed

	byWords := b.serve(b.writeConfig(servers))
	defer byWords.close()
	byWords.running("1")()
	byWords.searchesByMeaning()

	began := time.Now()
	byMeaning := b.serve(b.writeConfig(servers + model))
	defer byMeaning.close()
	var peak float64
	for !byMeaning.searchesByMeaning() {
		peak = max(peak, byMeaning.resident())
	}
	indexing := time.Since(began)
	peak = max(peak, byMeaning.resident())

	queries := must(csv.NewReader(strings.NewReader(string(must(os.ReadFile(searchQueries))))).ReadAll())[1:]
	t := compare(len(queries), byMeaning.searching(queries), byWords.searching(queries))
	row(fmt.Sprintf("A search among %d tools over MCP, with the local model", count), t[0], "By words alone", t[1])
	fmt.Printf("| From a new state to the first search by meaning | %.0f s | | | |\n", indexing.Seconds())
	fmt.Printf("| Memory that the model and its index add, at the peak | %.0f MiB | | | |\n", peak-byWords.resident())

	starting := func(yaml string) side {
		path := b.writeConfig(yaml)
		return func() time.Duration {
			began := time.Now()
			c := b.serve(path)
			defer c.close()
			return time.Since(began)
		}
	}
	t = compare(41, starting(servers+model), starting(servers))
	row("Starting `serve`, up to its handshake, with the local model", t[0], "Without it", t[1])
}

// listTools serves each list of tools at the path of its name.
func listTools(lists map[string][]*mcp.Tool) *httptest.Server {
	serverAt := func(r *http.Request) *mcp.Server {
		options := &mcp.ServerOptions{Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}}
		server := mcp.NewServer(&mcp.Implementation{Name: "tools"}, options)
		server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
			return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
				if method == "tools/list" {
					return &mcp.ListToolsResult{Tools: lists[r.URL.Path[1:]]}, nil
				}
				return next(ctx, method, request)
			}
		})
		return server
	}
	return httptest.NewServer(mcp.NewStreamableHTTPHandler(serverAt, &mcp.StreamableHTTPOptions{Stateless: true}))
}

// searchesByMeaning makes a search, and reports whether that was not by words for want of an index.
func (c client) searchesByMeaning() bool {
	var found struct{ Warnings []string }
	check(json.Unmarshal([]byte(c.call("knowledge_search", object{"query": "read a file"})), &found))
	return !slices.ContainsFunc(found.Warnings, func(w string) bool { return strings.Contains(w, "by words alone") })
}

// searching asks the next query each time.
func (c client) searching(queries [][]string) side {
	asked := 0
	return timed(func() {
		c.call("knowledge_search", object{"query": queries[asked%len(queries)][0]})
		asked++
	})
}
