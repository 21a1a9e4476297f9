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
	cpu, wall         time.Duration
	cpuMark, wallMark time.Duration // the meter's readings when those were last right
	counting          bool
	// live is the part of the meter's processor time that was no replay. replay is from before that meter started.
	live, replay   time.Duration
	calls, replays int
	redactions     int
	journal        int64
	direct         []store.Calls
	peaks          store.Peaks
}

// spend adds the time since it or resume was last called.
func (u *usage) spend(meter *sandbox.Meter) {
	if !u.counting {
		return
	}
	cpu, wall := meter.Used()
	u.live += cpu - u.cpuMark
	u.cpu, u.wall = u.cpu+cpu-u.cpuMark, u.wall+wall-u.wallMark
	u.cpuMark, u.wallMark = cpu, wall
}

// resume passes over the time since then, which went on replay or approved
// writes, and allows the script what it has left.
func (u *usage) resume(meter *sandbox.Meter, limits config.Limits) {
	u.cpuMark, u.wallMark = meter.Used()
	u.counting = true
	meter.Allow(limits.CPU-u.cpu, limits.Wall-u.wall)
}

func (u *usage) count(step journal.Step) {
	u.calls += len(step.Entries)
	u.journal += int64(len(step.Ticks)) * journal.TickSize
	for _, entry := range step.Entries {
		u.journal += int64(entrySize + len(entry.Tool) + len(entry.Data))
		if entry.Kind == "" {
			continue // its row accounts for it
		}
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
			i, u.direct = len(u.direct), append(u.direct, line)
		}
		u.direct[i].Count++
	}
}

// note takes the peaks from a call, one of a look-ahead too.
func (u *usage) note(arguments, result []byte, took time.Duration) {
	u.peaks.ResultBytes = max(u.peaks.ResultBytes, int64(len(arguments)), int64(len(result)))
	u.peaks.CallMS = max(u.peaks.CallMS, took.Milliseconds())
}

// replayed returns the processor time that this attempt has spent on work that the script had done before.
func (s *attempt) replayed(progress sandbox.Progress) time.Duration {
	if s.used.replays == 0 {
		return 0
	}
	return s.used.replay + max(progress.Usage.CPU-s.used.live, 0)
}

// totalReplay adds that of the earlier attempts.
func (s *attempt) totalReplay(progress sandbox.Progress) time.Duration {
	if s.past.Usage == nil {
		return s.replayed(progress)
	}
	return s.replayed(progress) + time.Duration(s.past.Usage.ReplayMS)*time.Millisecond
}

func (s *attempt) usage(progress sandbox.Progress) *store.Usage {
	u, peak := s.used, progress.Usage
	report := &store.Usage{
		CPUMS: u.cpu.Milliseconds(), WallMS: u.wall.Milliseconds(), ToolCalls: u.calls,
		MemoryBytes: peak.Memory, OutputBytes: peak.Output, FilesBytes: peak.Files, JournalBytes: u.journal,
		Redactions: u.redactions, Replays: u.replays, ReplayMS: s.totalReplay(progress).Milliseconds(),
	}
	if s.past.Usage != nil {
		report.Replays += s.past.Usage.Replays
	}
	return report
}
