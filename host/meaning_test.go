package host_test

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/drawbridge/drawbridge/bridge/source"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

const localModel = "embeddings: {model: " + source.RecommendedModel + "}"

func TestALocalModelFindsByMeaningAndSaysWhenNothingFits(t *testing.T) {
	if testing.Short() {
		t.Skip("the model's tests are not short")
	}
	if _, err := source.LocalEmbeddings(source.RecommendedModel, "", func(string) {}).Prepare(t.Context()); err != nil {
		programs.Missing(t, "%v", err)
	}
	f := start(t, "")
	f.server.Offer(`{"name": "get_forecast", "description": "Gives the weather for a city."}`)
	f.server.Offer(`{"name": "zq_sync", "description": "Rebuilds the quarterly ledger of the warehouse, its shelves, pallets and Xylofrob bins."}`)
	f.restart("")
	const query = "will it rain in Oslo tomorrow"
	equal(t, f.found(query), nil)

	f.restart(localModel)
	inspection, err := f.Inspect(t.Context())
	f.check(err)
	equal(t, len(inspection.Warnings), 0)
	for query, want := range map[string]string{query: "get_forecast", "xylofrob": "zq_sync", "zq_sync": "zq_sync"} {
		contains(t, query+fmt.Sprint(f.found(query)), "[mcp:m:"+want)
	}

	report := f.run(`search_tools("bake sourdough bread")`, host.Completed)
	equal(t, string(report.Result), "[]")
	contains(t, report.Stderr, "Nothing fits", "The nearest are mcp:m:")
}

func TestSearchIsByWordsUntilTheModelComes(t *testing.T) {
	var requests atomic.Int32
	refuse := make(chan struct{})
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	t.Setenv("HF_HUB_OFFLINE", "")
	t.Setenv("HF_ENDPOINT", listen(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		select {
		case <-refuse:
			http.Error(w, "down", http.StatusBadGateway)
		case <-r.Context().Done():
		}
	}))
	f := start(t, "")
	equal(t, f.found("echo"), []string{"mcp:m:echo"})
	equal(t, requests.Load(), 0)

	wantWords := func(cause string) {
		t.Helper()
		results, err := f.Search(t.Context(), "echo", 0)
		f.check(err)
		equal(t, ids(results), []string{"mcp:m:echo"})
		contains(t, results.Warnings, "by words alone", cause)
	}
	f.restart(localModel)
	wantWords("not ready yet")
	close(refuse)
	inspection, err := f.Inspect(t.Context())
	f.check(err)
	contains(t, inspection.Warnings, "could not be loaded", "HTTP 502")
	wantWords("HTTP 502")
	equal(t, requests.Load(), 1)

	f.restart("embeddings: {model: text-embedding-3-small}")
	wantWords("one at an endpoint needs a url")
}
