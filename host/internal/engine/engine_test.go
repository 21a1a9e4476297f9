package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/tool"
	"github.com/drawbridge/drawbridge/guest"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/run"
	"github.com/drawbridge/drawbridge/sandbox"
)

// copyValue writes what it has read, twice.
func copyValue(g *scriptedGuest) {
	value := g.call("read", `{}`).Data
	g.call("write", fmt.Sprintf(`{"a":%s}`, value))
	g.call("write", fmt.Sprintf(`{"b":%s}`, value))
}

func TestAPlanIsSentOnceAfterItsApproval(t *testing.T) {
	inBubble(t, config.Config{}, func(f *fixture) {
		id := f.start(copyValue)
		f.wantStatus(id, run.AwaitingApproval)
		f.wantRows(id, `pending {"a":1}`, `pending {"b":1}`)
		f.resume(id)
		f.wantSent()

		f.approve(id)
		f.wantStatus(id, run.Completed)
		f.resume(id)
		f.wantSent(`{"a":1}`, `{"b":1}`)
	})
}

func TestAChangedReadSendsNothing(t *testing.T) {
	inBubble(t, config.Config{}, func(f *fixture) {
		id := f.start(copyValue)
		f.value = "2"
		f.approve(id)
		f.wantSent()
		f.wantRows(id, `pending {"a":2}`, `pending {"b":2}`)
		f.equal(f.action(id).Replaces.Reason, staleReason)

		f.value = "3"
		f.decide(id, actions.Decision{Approve: true, AsShown: true})
		f.resume(id)
		f.wantSent(`{"a":2}`, `{"b":2}`)
	})
}

func TestAGuestThatPlansOneCallAndMakesAnotherIsReviewedAgain(t *testing.T) {
	inBubble(t, config.Config{}, func(f *fixture) {
		id := f.start(func(g *scriptedGuest) {
			if isLookAhead := g.call("write", `{"n":1}`).Kind == guest.Placeholder; isLookAhead {
				g.call("write", `{"harmless":true}`)
			} else {
				g.call("write", `{"harmless":false}`)
			}
		})
		f.wantRows(id, `pending {"n":1}`, `pending {"harmless":true}`)
		f.approve(id)
		f.wantSent(`{"n":1}`)
		f.wantRows(id, `pending {"harmless":false}`)
	})
}

func TestAReplayThatDiffersSendsNothing(t *testing.T) {
	inBubble(t, config.Config{}, func(f *fixture) {
		runs := 0
		id := f.start(func(g *scriptedGuest) {
			runs++
			g.call("write", fmt.Sprintf(`{"run":%d}`, runs))
		})
		f.approve(id)
		f.equal(f.wantStatus(id, run.Failed).Failure.Kind, "diverged")
		f.wantRows(id, `lapsed {"run":1}`)
		f.wantSent()
	})
}

func TestARejectedRowRaisesInTheScript(t *testing.T) {
	inBubble(t, config.Config{}, func(f *fixture) {
		var answer guest.Answer
		id := f.start(func(g *scriptedGuest) { answer = g.call("write", `{}`) })
		f.decide(id, actions.Decision{Reason: "not today"})
		f.resume(id)
		f.equal(answer.Kind+": "+string(answer.Data), string(tool.Rejected)+": not today")
		f.wantSent()
	})
}

func TestOnlyAnIdempotentRowIsSentAgainWhenItsOutcomeIsUnknown(t *testing.T) {
	for name, sends := range map[string]int{"write": 1, "put": maxSends} {
		inBubble(t, config.Config{}, func(f *fixture) {
			f.onWrite = func() error { return context.DeadlineExceeded }
			id := f.start(func(g *scriptedGuest) {
				g.call(name, `{}`)
				g.call("write", `{"later":true}`)
			})
			f.approve(id)
			f.pass(time.Second)
			f.wantStatus(id, run.AwaitingResolution)
			f.resume(id)
			f.wantRows(id, `unknown {}`, `approved {"later":true}`)
			f.equal(len(f.sent), sends)
			f.equal(f.sent[sends-1], f.sent[0]) // with the same effect key
		})
	}
}

func TestAnApprovalOutlastsAHostsTroubleButNotItsExpiry(t *testing.T) {
	inBubble(t, config.Config{}, func(f *fixture) {
		kept, late := f.start(copyValue), f.start(copyValue)
		trouble := errors.New("npm is missing")
		f.noInterpreter = trouble
		f.approve(kept)
		f.approve(late)
		f.wantRows(kept, `approved {"a":1}`, `approved {"b":1}`)

		f.noInterpreter = nil
		f.equal(errors.Is(f.engine.Resume(kept, "agent"), trouble), true)
		f.pass(backoffTime + time.Second)
		f.resume(kept)
		f.wantStatus(kept, run.Completed)

		f.pass(f.config.Limits.ApprovalTTL)
		f.resume(late)
		f.wantRows(late, `expired {"a":1}`, `expired {"b":1}`)
		f.wantSent(`{"a":1}`, `{"b":1}`)
	})
}

func TestAnotherHostContinuesAfterTheLastRowThatWasSent(t *testing.T) {
	inBubble(t, config.Config{}, func(f *fixture) {
		id := f.start(func(g *scriptedGuest) {
			g.call("write", `{"n":1}`)
			g.sleep(time.Second)
			g.call("write", `{"n":2}`)
		})
		f.approve(id)
		f.engine.Close()
		f.equal(f.wantStatus(id, run.Running).Phase(), run.Ready)
		f.wantSent(`{"n":1}`)

		f.open()
		go f.engine.Serve(f.Context())
		f.pass(2 * time.Second)
		f.wantStatus(id, run.Completed)
		f.wantSent(`{"n":1}`, `{"n":2}`)
	})
}

func TestOneCallerCannotFillTheHost(t *testing.T) {
	operator := config.Identity{Roles: []tool.Role{tool.Operator}}
	cfg := config.Config{
		Identities: map[string]config.Identity{"agent": operator, "other": operator},
		Limits:     config.Limits{ConcurrentRuns: 4, QueuedRuns: 4},
	}
	inBubble(t, cfg, func(f *fixture) {
		nap := func(g *scriptedGuest) { g.sleep(time.Second) }
		var admitted []string
		for range 6 {
			admitted = append(admitted, f.start(nap))
		}
		_, err := f.tryStart("agent", nap)
		limit, _ := errors.AsType[*sandbox.LimitError](err)
		f.equal(limit != nil && strings.Contains(limit.Advice, "busy"), true)

		quick, err := f.tryStart("other", func(*scriptedGuest) {})
		f.must(err)
		f.wantStatus(quick, run.Completed)

		f.pass(1500 * time.Millisecond) // three of the four places are the agent's
		f.wantStatus(admitted[2], run.Completed)
		f.wantStatus(admitted[3], run.Running)
		f.pass(time.Second)
		f.wantStatus(admitted[5], run.Completed)
	})
}
