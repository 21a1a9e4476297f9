package engine

import (
	"slices"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/guest"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/journal"
	"github.com/drawbridge/drawbridge/host/internal/store"
	"github.com/drawbridge/drawbridge/sandbox"
)

const (
	// entrySize is about what an entry takes in a journal, besides its name and data.
	entrySize = 48
	// maxAccount is how many lines the account of direct calls may have.
	maxAccount = 20
)

// usage is what the real run has used up to the script's present place.
type usage struct {
	cpu, wall time.Duration
	// cpuMark and wallMark are the meter's readings when cpu and wall were last brought up to date.
	cpuMark, wallMark time.Duration
	// isCounting is false while the meter's time is not the script's own.
	isCounting bool
	// live is the part of the meter's processor time that was no replay.
	live time.Duration
	// replay is the processor time that went on replay before that meter started.
	replay time.Duration

	calls, replays, redactions int
	// journal is the size of the journal, in bytes.
	journal int64
	// direct is the account of the calls that were no rows.
	direct []store.Calls
	peaks  store.Peaks
}

// spend charges the script for the time since the marks.
func (u *usage) spend(meter *sandbox.Meter) {
	if !u.isCounting {
		return
	}
	cpu, wall := meter.Used()
	u.live += cpu - u.cpuMark
	u.cpu += cpu - u.cpuMark
	u.wall += wall - u.wallMark
	u.cpuMark, u.wallMark = cpu, wall
}

// resume passes over the time since the marks, which went on replay or approved writes, and allows the script what it
// has left.
func (u *usage) resume(meter *sandbox.Meter, limits config.Limits) {
	u.cpuMark, u.wallMark = meter.Used()
	u.isCounting = true
	meter.Allow(limits.CPU-u.cpu, limits.Wall-u.wall)
}

// count adds a step's calls and size.
func (u *usage) count(step journal.Step) {
	u.calls += len(step.Entries)
	u.journal += int64(len(step.Ticks)) * journal.TickSize
	for _, entry := range step.Entries {
		u.journal += int64(entrySize + len(entry.Tool) + len(entry.Data))
		if isRow := entry.Kind == ""; !isRow {
			u.account(entry)
		}
	}
}

// account adds a direct call to the line for its tool and outcome.
func (u *usage) account(entry journal.Entry) {
	line := store.Calls{Tool: actions.Clip(entry.Tool, 200), Status: audit.Failed}
	switch entry.Kind {
	case guest.Value:
		line.Status = audit.Succeeded
	case guest.Skipped:
		line.Status = string(actions.Skipped)
	}
	same := func(c store.Calls) bool { return c.Tool == line.Tool && c.Status == line.Status }
	if len(u.direct) >= maxAccount && !slices.ContainsFunc(u.direct, same) {
		line.Tool = "(other tools)"
	}
	i := slices.IndexFunc(u.direct, same)
	if i < 0 {
		i = len(u.direct)
		u.direct = append(u.direct, line)
	}
	u.direct[i].Count++
}

// noteWait takes the time that an action has waited for its decision.
func (u *usage) noteWait(waited time.Duration) {
	u.peaks.WaitMS = max(u.peaks.WaitMS, waited.Milliseconds())
}

// noteRows takes the number of rows in an action.
func (u *usage) noteRows(rows int) { u.peaks.Rows = max(u.peaks.Rows, int64(rows)) }

// noteCall takes the peaks from a call, which may be a look-ahead's.
// The time of a tool that has its own timeout says nothing about the call_timeout limit.
func (a *attempt) noteCall(call actions.Call, result []byte, took time.Duration) {
	peaks := &a.used.peaks
	peaks.ResultBytes = max(peaks.ResultBytes, int64(len(call.Arguments)), int64(len(result)))
	if took.Milliseconds() > peaks.CallMS && a.bridge.Rule(call.Tool).CallTimeout == 0 {
		peaks.CallMS = took.Milliseconds()
	}
}

// replayed returns the processor time that this attempt has spent on work that the script had done before.
func (a *attempt) replayed(progress sandbox.Progress) time.Duration {
	if a.used.replays == 0 {
		return 0
	}
	return a.used.replay + max(progress.Usage.CPU-a.used.live, 0)
}

// totalReplay returns the processor time that all the run's attempts have spent on replay.
func (a *attempt) totalReplay(progress sandbox.Progress) time.Duration {
	if a.past.Usage == nil {
		return a.replayed(progress)
	}
	return a.replayed(progress) + time.Duration(a.past.Usage.ReplayMS)*time.Millisecond
}

func (a *attempt) usage(progress sandbox.Progress) *store.Usage {
	u, peak := a.used, progress.Usage
	report := &store.Usage{
		CPUMS:        u.cpu.Milliseconds(),
		WallMS:       u.wall.Milliseconds(),
		ToolCalls:    u.calls,
		MemoryBytes:  peak.Memory,
		OutputBytes:  peak.Output,
		FilesBytes:   peak.Files,
		JournalBytes: u.journal,
		Redactions:   u.redactions,
		Replays:      u.replays,
		ReplayMS:     a.totalReplay(progress).Milliseconds(),
	}
	if a.past.Usage != nil {
		report.Replays += a.past.Usage.Replays
	}
	return report
}
