package store

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/testdata/programs"
)

// addOrders adds records until there are count. Each order has ten: seven reads, then a refund with its approval and
// its outcome. Ten reviewers take turns, and one order in a hundred is "urgent".
func (f *fixture) addOrders(count int, at time.Time) {
	f.Helper()
	_, last, err := f.store.Ends(f.Context())
	f.must(err)
	for first := int(last.Seq) / 10; first < count/10; first += 100 {
		var records []audit.Record
		for order := first; order < min(first+100, count/10); order++ {
			base := audit.Record{Time: at, Event: audit.Call, Outcome: audit.Succeeded, Actor: "agent", RunID: NewID("run")}
			for page := range 7 {
				read := base
				read.Tool = "mcp:shop:list_orders"
				read.Arguments = fmt.Sprintf(`{"customer":"c%d@shop.example","page":%d}`, order%5000, page)
				records = append(records, read)
			}
			base.ActionID, base.Rows = NewID("act"), "1"
			held, decided := base, base
			held.Outcome, held.Tool = audit.Held, "mcp:shop:refund"
			held.Arguments = fmt.Sprintf(`{"order_id":%d,"cents":-%d.5}`, 1_000_000+order, order%900)
			if order%100 == 0 {
				held.Reason = "urgent"
			}
			decided.Event, decided.Outcome, decided.Actor = audit.Decision, "approved", fmt.Sprintf("reviewer%c", 'a'+order%10)
			sent := held
			sent.Event, sent.Outcome = audit.Execution, audit.Succeeded
			records = append(records, held, decided, sent)
		}
		f.must(f.store.write(f.Context(), relaxed, func(t *tx) { t.chain(t.encodeRecords(records)) }))
	}
}

func (f *fixture) seqsOf(filter Filter) (seqs []int64) {
	f.Helper()
	f.must(f.store.Links(f.Context(), Scope{}, filter, func(link Link) error {
		seqs = append(seqs, link.Seq)
		return nil
	}))
	return seqs
}

func TestASearchPagesThroughCommonAndRareTerms(t *testing.T) {
	f := newFixture(t)
	f.addOrders(5000, time.Now())
	for text, want := range map[string]int{"refund": 1500, "urgent": 10, "1000007": 3, "reviewerc refund": 50, "absent": 0} {
		all := f.seqsOf(Filter{Text: text})
		var paged []int64
		for before := ""; ; before = fmt.Sprint(paged[0]) {
			page := f.seqsOf(Filter{Text: text, Limit: 300, Before: before})
			if page == nil {
				break
			}
			paged = append(page, paged...)
		}
		if len(all) != want || !slices.IsSorted(all) || !slices.Equal(all, paged) {
			t.Errorf("%q has %d matches, and %d by pages; want %d", text, len(all), len(paged), want)
		}
	}
}

func TestADecisionIsFoundByAnyRowOfAWordyPlan(t *testing.T) {
	f := newFixture(t)
	const rows = 300
	var records []audit.Record
	for n := 1; n <= rows; n++ {
		var arguments strings.Builder
		for i := range 400 {
			fmt.Fprint(&arguments, n*1000+i, " ")
		}
		records = append(records, audit.Record{Event: audit.Call, ActionID: "act_wordy", Rows: fmt.Sprint(n), Arguments: arguments.String()})
	}
	records = append(records, audit.Record{Event: audit.Decision, Outcome: "approved", ActionID: "act_wordy", Rows: fmt.Sprint("1-", rows)})
	f.must(f.store.write(t.Context(), relaxed, func(t *tx) { t.audit(records...) }))
	f.must(f.store.Seal(t.Context(), waitIfBusy))

	var indexing sync.WaitGroup
	indexing.Go(func() { _ = f.other.Index(t.Context()) })
	defer indexing.Wait()
	for _, text := range []string{"approved", "approved 1007", "approved 150007", "approved 300399"} {
		for _, limit := range []int{0, 5} {
			if found := f.seqsOf(Filter{Text: text, Limit: limit}); !slices.Equal(found, []int64{rows + 1}) {
				t.Errorf("%q finds the records %v", text, found)
			}
		}
	}
}

func (f *fixture) size() (bytes int64) {
	f.Helper()
	if f.config.OnPostgres() {
		f.must(programs.SQL(f.config.State, `SELECT sum(pg_total_relation_size(relid))::bigint FROM pg_stat_user_tables`, &bytes))
		return bytes
	}
	f.must(f.store.Close())
	info, err := os.Stat(filepath.Join(f.config.State, sqliteFile))
	f.must(err)
	f.store = f.openHost()
	return info.Size()
}

func TestPruningGivesRoomBack(t *testing.T) {
	for _, isFromEarlierRelease := range []bool{false, true} {
		f := newFixture(t)
		f.must(f.other.Close())
		if db, isSQLite := f.store.db.(*sqlite); isSQLite && isFromEarlierRelease {
			_, err := db.pool.Exec(`PRAGMA auto_vacuum = NONE; VACUUM`)
			f.must(err)
		}
		empty := f.size()
		f.addOrders(3000, time.Now().Add(-48*time.Hour))
		f.addOrders(3010, time.Now())
		f.must(f.store.Index(t.Context()))
		full := f.size()

		_, err := f.store.Prune(t.Context(), 24*time.Hour)
		f.must(err)
		f.must(f.store.Compact(t.Context(), true))
		if pruned := f.size(); pruned-empty > (full-empty)/10 {
			t.Errorf("the database went from %d bytes to %d, and then to %d", empty, full, pruned)
		}
		if found := f.seqsOf(Filter{Text: "refund"}); len(found) != 3 {
			t.Errorf("the records %v are found", found)
		}
	}
}

var searchRecords = flag.Int("search-records", 0, "measure searches among this many audit records, and a tenth as many")

// TestMeasureSearch times each query on two logs in turns, and reports the medians.
func TestMeasureSearch(t *testing.T) {
	if *searchRecords == 0 {
		t.Skip("give -search-records")
	}
	logs := []*fixture{newFixture(t), newFixture(t)}
	for i, count := range []int{*searchRecords / 10, *searchRecords} {
		logs[i].addOrders(count, time.Now())
		unindexed := logs[i].size()
		start := time.Now()
		logs[i].must(logs[i].store.Index(t.Context()))
		t.Logf("%d records take %d MB; indexing them takes %.0f s, and %d MB more",
			count, unindexed/1e6, time.Since(start).Seconds(), (logs[i].size()-unindexed)/1e6)
	}

	for _, text := range []string{
		"Who approved the refund of order 1005047, and when?", "1005047", "absent", "refund", "urgent", "reviewerc",
		"c77@shop.example", "urgent list",
	} {
		var times [2][]time.Duration
		for range 21 {
			for i, log := range logs {
				start := time.Now()
				log.seqsOf(Filter{Text: text, Limit: 51})
				times[i] = append(times[i], time.Since(start))
			}
		}
		small, large := slices.Sorted(slices.Values(times[0]))[10], slices.Sorted(slices.Values(times[1]))[10]
		t.Logf("%-52s %6.2f ms %6.2f ms  ratio %.2f", text, small.Seconds()*1e3, large.Seconds()*1e3, float64(large)/float64(small))
	}
}
