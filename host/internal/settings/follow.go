package settings

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/drawbridge/drawbridge/host/config"
)

const (
	// settleTime is how long a config's file must stay the same before it is read. Half of a config can lack the
	// rule that closes the gate.
	settleTime = 100 * time.Millisecond
	// maxSettles bounds the wait for a file that keeps changing.
	maxSettles = 20
)

// ReloadIfEdited takes in any edit of the config's file. While there is none, it costs one look at the file.
func (m *Manager) ReloadIfEdited() {
	if m.follower == nil {
		return
	}
	if last := m.follower.last(); last.isEdited() {
		m.follower.reload(last)
	}
}

// ReloadIfChanged also takes in a change of an overlay, a skill or a secret. That costs a query, and a walk of folders.
func (m *Manager) ReloadIfChanged() {
	if m.follower == nil {
		return
	}
	if last := m.follower.last(); last.isEdited() || m.follower.inputsStamp(last.config) != last.inputsStamp {
		m.follower.reload(last)
	}
}

// A follower reloads a config when its files change. It polls, which also sees an editor's rename and a swapped
// link, and lets a claim check first.
type follower struct {
	manager *Manager
	// secretsStamp is the last that the store gave, so that an outage is not taken for a change.
	secretsStamp atomic.Value

	// mu is held during a reload, so whoever needs the config waits for the new one.
	mu     sync.Mutex
	latest reading
}

// A reading is the last config that could be read, whether or not it is in force.
type reading struct {
	config config.Config
	// fileStamp changes with its file, and inputsStamp with all else that goes into it.
	fileStamp, inputsStamp string
}

func (r reading) isEdited() bool { return config.StampOf(r.config.File()) != r.fileStamp }

func newFollower(m *Manager, cfg config.Config) *follower {
	f := &follower{manager: m}
	f.latest = reading{config: cfg, fileStamp: cfg.Stamp(), inputsStamp: f.inputsStamp(cfg)}
	return f
}

func (f *follower) last() reading {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.latest
}

func (f *follower) inputsStamp(cfg config.Config) string {
	if stamp, err := f.manager.store.SecretsStamp(context.Background()); err == nil {
		f.secretsStamp.Store(stamp)
	}
	return fmt.Sprint(cfg.KnowledgeStamp(), f.secretsStamp.Load(), " ", f.manager.vault.changes.Load())
}

// reload replaces a reading that is out of date, unless another goroutine has just done so.
func (f *follower) reload(outdated reading) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.latest.fileStamp != outdated.fileStamp || f.latest.inputsStamp != outdated.inputsStamp {
		return
	}

	path := outdated.config.File()
	f.latest.fileStamp = settledStamp(path)
	cfg, err := loadWhole(path)
	if err == nil {
		f.latest.config = cfg
	}
	f.latest.inputsStamp = f.inputsStamp(f.latest.config)
	if err == nil {
		err = f.manager.Reload(cfg)
	}

	if err != nil {
		why := f.manager.bridge.Redact(err.Error())
		f.manager.noteRefused(why)
		f.manager.log.Warn("the last good config stays in force", "error", why)
		return
	}
	f.manager.notice("reloaded " + path)
}

// settledStamp waits until a file has stopped changing, and returns its stamp.
func settledStamp(path string) string {
	stamp := config.StampOf(path)
	for range maxSettles {
		before := stamp
		time.Sleep(settleTime)
		stamp = config.StampOf(path)
		if stamp == before {
			break
		}
	}
	return stamp
}

// loadWhole refuses an empty file, which is a valid config, but is more likely one that is about to be written.
func loadWhole(path string) (config.Config, error) {
	cfg, err := config.Load(path)
	if err != nil {
		return cfg, err
	}
	if info, err := os.Stat(path); err == nil && info.Size() == 0 {
		return cfg, fmt.Errorf("%s is empty", path)
	}
	return cfg, nil
}
