package host

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"sync"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/config"
	"github.com/drawbridge/drawbridge/host/internal/notify"
)

// settleTime is how long files must stay the same. Half of a config can lack the rule that closes the gate.
const settleTime = 100 * time.Millisecond

// settings are one config in force.
type settings struct {
	config.Config
	people people
	// competing says that several identities may run scripts.
	competing  bool
	issuer     *issuer // nil without OIDC
	recipients []notify.Recipient
	// unusable is why its sources cannot be used, such as a variable that is not set.
	unusable error
	// missing names the secrets that could not be had. After a reload, that closes only their sources.
	missing error
	// missingElsewhere is the part of missing that no source reports, such as a recipient's secret.
	missingElsewhere []string
	// mounted says that the bridge has the sources, with those closed that lack a secret or a variable.
	mounted bool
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
	case cfg.State != now.State || cfg.Runs.Lease != now.Runs.Lease || cfg.Python != now.Python || !reflect.DeepEqual(cfg.Libraries, now.Libraries):
		return actions.Errorf(config.ErrInvalid, "a change of state, runs.lease, python or libraries takes a restart")
	}
	settings, sources := h.settingsOf(cfg)
	if settings.unusable != nil {
		return settings.unusable
	}
	if settings.missing != nil {
		h.log.Warn("a source is closed until it has its secret", "error", h.bridge.Redact(settings.missing.Error()))
	}
	h.bridge.Configure(sources)
	h.settings.Store(settings)
	h.queue.reconsider()
	return nil
}

// A follower reloads a host when its config's files change. It polls, which also
// sees an editor's rename and a swapped link, and lets a claim check first.
type follower struct {
	mu sync.Mutex
	// latest is the last config that could be read, whether or not it is in force.
	latest config.Config
	// file and rest are the stamps of its file, and of all else that goes into it.
	file, rest string
}

// stamp changes when an overlay, a skill or a secret does.
func (h *Host) stamp(cfg config.Config) string {
	if secrets, err := h.store.SecretsStamp(context.Background()); err == nil { // an outage changes none
		h.secretsStamp.Store(secrets)
	}
	return fmt.Sprint(cfg.KnowledgeStamp(), h.secretsStamp.Load(), " ", h.vault.changes.Load())
}

// watched says which of a config's inputs are checked for a change.
type watched int

const (
	fileOnly   watched = iota
	everything         // overlays, skills and secrets too, which takes a query and a walk of their folders
)

// reloadIfEdited takes in any edit of the config's file. It is cheap enough to precede each check of someone's rights.
func (h *Host) reloadIfEdited() { h.reloadIfChanged(fileOnly) }

func (h *Host) reloadIfChanged(inputs watched) {
	f := h.follower
	if f == nil {
		return
	}
	f.mu.Lock()
	latest, file, rest := f.latest, f.file, f.rest
	f.mu.Unlock()
	path := latest.File()
	if config.StampOf(path) == file && (inputs == fileOnly || h.stamp(latest) == rest) {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.file != file || f.rest != rest {
		return // another caller has just done it
	}
	for before, tries := "", 0; before != config.StampOf(path) && tries < 20; tries++ {
		before = config.StampOf(path)
		time.Sleep(settleTime)
	}
	f.file = config.StampOf(path)
	cfg, err := config.Load(path)
	if info, _ := os.Stat(path); err == nil && info != nil && info.Size() == 0 {
		err = fmt.Errorf("%s is empty", path)
	}
	if err == nil {
		f.latest = cfg
	}
	if f.rest = h.stamp(f.latest); err == nil {
		err = h.Reload(cfg)
	}
	if err != nil {
		h.log.Warn("the last good config stays in force", "error", h.bridge.Redact(err.Error()))
	} else {
		h.log.Log(context.Background(), LevelNotice, "reloaded "+path)
	}
}
