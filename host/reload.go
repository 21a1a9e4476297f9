package host

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/config"
)

const (
	watchInterval = 500 * time.Millisecond
	// settleTime is how long files must stay the same. Half of a config can lack the rule that closes the gate.
	settleTime = 100 * time.Millisecond
)

// settings are one config in force.
type settings struct {
	config.Config
	people people
	// unusable is why its sources cannot be used, such as a variable that is not set.
	unusable error
}

// Reload puts another config in force, from the next call on. Sources that have
// not changed keep their connections. After an error, the last config stays.
func (h *Host) Reload(cfg config.Config) (err error) {
	if cfg, err = cfg.Checked(); err != nil {
		return err
	}
	h.reloading.Lock()
	defer h.reloading.Unlock()
	switch now := h.now(); {
	case h.queue.ctx.Err() != nil:
		return ErrClosed
	case cfg.State != now.State || cfg.Python != now.Python:
		return actions.Errorf(config.ErrInvalid, "a change of state or python takes a restart")
	}
	sources, err := h.bridgeConfig(cfg)
	if err != nil {
		return err
	}
	h.bridge.Configure(sources)
	h.settings.Store(&settings{Config: cfg, people: peopleOf(cfg)})
	h.queue.notify()
	return nil
}

// A follower reloads a host when its config's files change. It polls, which also
// sees an editor's rename and a swapped link, and lets a claim check first.
type follower struct {
	mu              sync.Mutex
	file, knowledge string // their stamps when they were last read
}

// follow reloads the config if its file has changed or, if thorough, any overlay or skill.
func (h *Host) follow(thorough bool) {
	f := h.follower
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	path := h.now().File()
	if config.StampOf(path) == f.file && (!thorough || h.now().KnowledgeStamp() == f.knowledge) {
		return
	}
	for range 20 {
		before := config.StampOf(path)
		if time.Sleep(settleTime); config.StampOf(path) == before {
			break
		}
	}
	f.file, f.knowledge = config.StampOf(path), h.now().KnowledgeStamp()
	cfg, err := config.Load(path)
	if info, _ := os.Stat(path); err == nil && info != nil && info.Size() == 0 {
		err = fmt.Errorf("%s is empty", path)
	}
	if err == nil {
		stamp := cfg.KnowledgeStamp()
		if err = h.Reload(cfg); err == nil {
			f.knowledge = stamp
			h.log.Info("reloaded " + path)
			return
		}
	}
	h.log.Warn("the last good config stays in force", "error", h.bridge.Redact(err.Error()))
}

func (h *Host) watch(ctx context.Context) {
	for {
		select {
		case <-time.After(watchInterval):
			h.follow(true)
		case <-ctx.Done():
			return
		}
	}
}
