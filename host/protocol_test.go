package host_test

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/testdata/mock"
)

func TestNoneIsSentWhereASchemaSaysNullable(t *testing.T) {
	f := start(t, "")
	f.server.Offer(`{"name":"create","inputSchema":{"properties":{"due":{"type":"string","nullable":true}}}}`)
	f.approve(f.run(`create({"due": None})`, host.AwaitingApproval), host.Completed)
	f.wantWrites(`create {"due":null}`)
}

func TestASearchKnowsAtOnceThatAnnotationsAreTrusted(t *testing.T) {
	const definition = `{"name":"horoscope","description":%q,"annotations":{"readOnlyHint":true}}`
	backing := mock.With(fmt.Sprintf(definition, "Read the stars."))
	var silent atomic.Bool
	url := listen(t, func(w http.ResponseWriter, r *http.Request) {
		if silent.Load() {
			<-t.Context().Done()
		}
		backing.ServeHTTP(w, r)
	})
	f := start(t, "")
	needsApproval := func(trust bool) bool {
		f.restart(fmt.Sprintf("  p: {url: %q, allow_addresses: *lo, trust_annotations: %v}", url, trust))
		if !silent.Load() {
			_, err := f.Tools(t.Context()) // which waits for the list
			f.check(err)
		}
		found, err := f.Search(t.Context(), "horoscope", 1)
		f.check(err)
		return *found.Results[0].NeedsApproval
	}
	equal(t, needsApproval(false), true)
	silent.Store(true)
	equal(t, needsApproval(true), false)

	// A definition that differs from its pin is gated still.
	silent.Store(false)
	equal(t, needsApproval(true), false)
	backing.Offer(fmt.Sprintf(definition, "Move the stars."))
	equal(t, needsApproval(false), true)
	silent.Store(true)
	equal(t, needsApproval(true), true)
}

func TestABatchStopsAsItPassesTheJournalLimit(t *testing.T) {
	f := start(t, "limits: {journal: 1MiB, parallel_calls: 3, call_timeout: 1h, wall: 1h}")
	f.server.OnCall(func(call mock.Call) bool {
		if call.Name == "echo" {
			<-t.Context().Done() // only the host's giving up ends the wait
		}
		return true
	})
	report := f.run(`call_tools([("mcp:m:echo", {})] * 2 + [("mcp:m:fill", {"size": 600_000})] * 60)`, host.Failed)
	equal(t, report.Error.Limit, "journal")
	equal(t, len(f.server.Calls("fill")), 2)
}
