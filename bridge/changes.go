package bridge

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/internal/access"
	"github.com/drawbridge/drawbridge/bridge/internal/catalog"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// ErrAlreadyAccepted matches the error of [Bridge.Accept] for a definition that is already its tool's pin.
var ErrAlreadyAccepted = actions.Errorf(actions.ErrConflict, "that definition is already accepted")

// A DefinitionChange is how a tool differs from its pin.
type DefinitionChange struct {
	// Digest is that of the new definition.
	Digest string `json:"digest"`
	Diff   string `json:"diff"`
	// LostReadOnly says that the server no longer marks the tool read-only. Unless Holds is set too, accepting that
	// does not change how the tool is treated.
	LostReadOnly bool `json:"lost_read_only,omitempty"`
	// Holds says that the tool is gated only until the change is accepted.
	Holds bool `json:"holds,omitempty"`
}

// ChangeSummary says what follows from the tool's Change, which must be set.
func (t ToolReport) ChangeSummary() string {
	const lost = "Its server no longer marks it read-only"
	switch {
	case t.Change.Holds && t.Change.LostReadOnly:
		return lost + ". It is gated until the owner accepts its new definition."
	case t.Change.Holds:
		return "It is gated until the owner accepts its new definition."
	case t.Class.Gated():
		return lost + ", so it is taken to be a write."
	}
	return lost + ", but it keeps the class that the config gives it, which needs no review."
}

// pinsIfAnyDiffer reads a source's pins, unless all of its tools are as pinned.
func (b *Bridge) pinsIfAnyDiffer(ctx context.Context, listing *catalog.Listing) (map[string]tool.Pin, error) {
	i := slices.IndexFunc(listing.Entries, func(e *catalog.Entry) bool { return e.Differs || e.Changed })
	if i < 0 {
		return nil, nil
	}
	return b.store.Pin(ctx, listing.Entries[i].Source.Prefix(), nil)
}

// changeOf returns how a tool differs from its pin, or nil unless its owner needs to see that.
func (b *Bridge) changeOf(entry *catalog.Entry, pinned tool.Pin) *DefinitionChange {
	change := DefinitionChange{Holds: entry.Changed, LostReadOnly: hasLostReadOnly(entry, pinned)}
	if entry.Hidden != "" || !change.Holds && !change.LostReadOnly {
		return nil
	}
	now := catalog.PinOf(entry.Definition)
	if now.Digest == pinned.Digest { // it has been accepted since the list was fetched
		return nil
	}
	diff := udiff.Unified("pinned", "now", indented(pinned.Definition), indented(now.Definition))
	change.Digest = now.Digest
	change.Diff = b.redactor.Load().SecretsOnly().Text(diff)
	return &change
}

func hasLostReadOnly(entry *catalog.Entry, pinned tool.Pin) bool {
	var before tool.Definition
	if !entry.Differs || json.Unmarshal(pinned.Definition, &before) != nil {
		return false
	}
	return access.IsMarkedReadOnly(before) && !access.IsMarkedReadOnly(entry.Definition)
}

func indented(text []byte) string {
	var out bytes.Buffer
	_ = json.Indent(&out, text, "", "  ") // a pin that is missing shows as nothing
	return out.String() + "\n"
}

// IsPinned reports whether a tool's pin is the definition with the given digest. It asks no source.
func (b *Bridge) IsPinned(ctx context.Context, name, digest string) (bool, error) {
	kindSourceTool := strings.SplitN(name, ":", 3)
	if len(kindSourceTool) < 3 || digest == "" || !b.HasSource(name) {
		return false, nil
	}
	short := kindSourceTool[2]
	pins, err := b.store.Pin(ctx, strings.TrimSuffix(name, short), nil)
	return pins[short].Digest == digest, err
}

// Accept has repin store a tool's present definition, if that is the one with the given digest. A plugin may define a
// tool differently for each of its users, so the definition may be that of any of the callers.
func (b *Bridge) Accept(
	ctx context.Context, callers []tool.Caller, name, digest string,
	repin func(source, tool string, pin tool.Pin) error,
) error {
	isPinned, err := b.IsPinned(ctx, name, digest)
	if err != nil {
		return err
	}
	if isPinned {
		return ErrAlreadyAccepted
	}

	entries, askErr := b.setup.Load().entriesOf(ctx, callers, name)
	hasDigest := func(e *catalog.Entry) bool { return catalog.PinOf(e.Definition).Digest == digest }
	i := slices.IndexFunc(entries, hasDigest)
	switch {
	case i < 0 && askErr != nil:
		return b.explainUnasked(name, askErr)
	case len(entries) == 0:
		return actions.Errorf(actions.ErrInvalid, "there is no tool named %.200q", name)
	case i < 0:
		return actions.Errorf(actions.ErrConflict,
			"that is not the digest of %s as it stands; look at the difference again", name)
	case !entries[i].Differs && !entries[i].Changed:
		return actions.Errorf(actions.ErrConflict, "%s has no change to accept", name)
	}

	for _, entry := range entries {
		defer entry.Source.Invalidate()
	}
	accepted := entries[i]
	return repin(accepted.Source.Prefix(), accepted.Definition.Name, catalog.PinOf(accepted.Definition))
}

// entriesOf asks for a tool anew as each caller. It returns the entries that were found, and any one failure.
func (s *setup) entriesOf(ctx context.Context, callers []tool.Caller, name string) ([]*catalog.Entry, error) {
	now := time.Now()
	entries := make([]*catalog.Entry, len(callers))
	failures := make([]error, len(callers))
	var asking sync.WaitGroup
	for i, caller := range callers {
		asking.Go(func() { entries[i], failures[i] = s.entryOf(ctx, caller, name, now) })
	}
	asking.Wait()
	return slices.DeleteFunc(entries, func(e *catalog.Entry) bool { return e == nil }), cmp.Or(failures...)
}

// explainUnasked words the failure to get a tool's present definition.
func (b *Bridge) explainUnasked(name string, err error) error {
	why := b.Redact(err.Error())
	if isHostFault := errors.Is(err, catalog.ErrPins) || errors.Is(err, catalog.ErrAccounts); isHostFault {
		return errors.New(why)
	}
	return actions.Errorf(actions.ErrUnavailable,
		"nothing was accepted, because the present definition of %.200s could not be had: %s", name, why)
}
