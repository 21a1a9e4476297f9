//go:build unix

package host_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/testdata/corpus"
)

// unknowable names the scripts whose writes depend on results that no look-ahead can know, with the reviews that
// each takes. Any other may take two at most.
var unknowable = map[string]int{
	"office_record_remittances": 3, // each receipt's wording depends on the balance that its payment leaves
}

// reviewsOf runs a script on a new state, so that no result's shape has been learnt, and approves all that it asks.
func reviewsOf(t *testing.T, servers *corpus.Servers, script corpus.Script) (reviews int) {
	yaml := ""
	for _, name := range script.Servers() {
		command := servers.Commands()[name]
		server, _ := json.Marshal(map[string]any{
			"command": command.Path, "args": command.Args, "env": command.Env, "cwd": command.Dir,
			"trust_annotations": true,
		})
		yaml += fmt.Sprintf("  %s: %s\n", name, strings.ReplaceAll(string(server), "${", "$${"))
	}
	f := start(t, yaml)
	report, err := f.Run(t.Context(), host.Script{Code: script.Code})
	for f.check(err); report.Status == host.AwaitingApproval; reviews++ {
		action := f.action(report)
		t.Logf("%d rows; %+v; replaces %+v", len(action.Rows), *action.Plan, action.Replaces)
		f.decide(report, actions.Decision{Approve: true})
		report, err = f.Resume(t.Context(), report.RunID)
		f.check(err)
	}
	f.expect(report, nil, host.Completed)
	return reviews
}

func TestTheCorpusTakesOneReviewAndSendsWhatCPythonSends(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts servers for each script")
	}
	for name, heldOut := range map[string]bool{"tuning": false, "held_out": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			servers := corpus.NewServers(t)
			scriptsByReviews, scripts := map[int]int{}, 0
			for _, script := range corpus.Scripts() {
				if script.HeldOut != heldOut {
					continue
				}
				t.Run(script.Name, func(t *testing.T) {
					servers.Reset()
					if err := servers.RunNative(script); err != nil {
						t.Fatal(err)
					}
					native := servers.Writes()
					servers.Reset()
					reviews := reviewsOf(t, servers, script)
					scriptsByReviews[reviews]++
					scripts++
					if diff := cmp.Diff(native, servers.Writes()); diff != "" {
						t.Errorf("the writes (-CPython +Drawbridge):\n%s", diff)
					}
					if reviews > max(2, unknowable[script.Name]) {
						t.Errorf("it took %d reviews", reviews)
					}
				})
			}
			t.Logf("scripts by the reviews that they took: %v", scriptsByReviews)
			if scriptsByReviews[1]*10 < scripts*9 {
				t.Errorf("only %d of %d scripts took one review", scriptsByReviews[1], scripts)
			}
		})
	}
}
