package bridge

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/internal/access"
	"github.com/drawbridge/drawbridge/bridge/internal/catalog"
	"github.com/drawbridge/drawbridge/bridge/policy"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// An Inspection is the sources and the knowledge as their owner needs to see them.
type Inspection struct {
	Servers []SourceReport `json:"servers"`
	// Warnings are about overlays, skills and embeddings.
	Warnings []string `json:"warnings,omitempty"`
}

// A SourceReport is one source, or a gateway's inventory.
type SourceReport struct {
	Name     string   `json:"name"`
	Kind     string   `json:"kind"`
	Error    string   `json:"error,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Account is the one that the caller has signed in to. NeedsSignIn says that the source asks for a new sign-in.
	Account     string `json:"account,omitempty"`
	NeedsSignIn bool   `json:"needs_sign_in,omitempty"`
	// Advice says how the caller gets one.
	Advice string `json:"advice,omitempty"`
	// SignedOut names the identities that have yet to sign in to the source. The bridge names none.
	SignedOut []string     `json:"signed_out,omitempty"`
	Tools     []ToolReport `json:"tools"`
	// Suggestions are lines of config that the owner may want under the source's tools. The bridge makes none.
	Suggestions []string `json:"suggestions,omitempty"`
}

// A ToolReport says how calls to a tool are treated, and why.
type ToolReport struct {
	Tool  string     `json:"tool_name"`
	Class tool.Class `json:"class"`
	// Path is "direct", "gated" or "denied".
	Path string `json:"path"`
	Why  string `json:"why"`
	// Rules are those of the policy that may decide its calls otherwise.
	Rules []string `json:"rules,omitempty"`
	// Note is a fault that does not keep the tool from being called.
	Note string `json:"note,omitempty"`
	// Change is set while the tool waits for its owner to accept a new definition.
	Change *DefinitionChange `json:"change,omitempty"`
	// Required names the parameters that it needs, and HasBefore says that the owner has declared a read for it.
	Required  []string `json:"-"`
	HasBefore bool     `json:"-"`
}

// A DefinitionChange is how a tool differs from its pin.
type DefinitionChange struct {
	// Digest is that of the new definition.
	Digest string `json:"digest"`
	Diff   string `json:"diff"`
}

// Inspect connects to the caller's sources, and reports on every tool, hidden ones too.
// It waits up to indexWait for the index by meaning, if there is one.
func (b *Bridge) Inspect(ctx context.Context, caller tool.Caller, indexWait time.Duration) (Inspection, error) {
	s := b.setup.Load()
	all := s.survey(ctx, caller, time.Now(), forOwner)
	inspection := Inspection{Servers: []SourceReport{}, Warnings: slices.Clone(s.Knowledge.Warnings)}
	for _, one := range all {
		report, err := b.inspectSource(ctx, caller, one)
		if err != nil {
			return inspection, err
		}
		inspection.Servers = append(inspection.Servers, report)
	}
	inspection.Warnings = append(inspection.Warnings, s.unmatchedNames(all, caller)...)

	if s.semantic != nil {
		vectors := &b.viewOf(s, caller, all).vectors
		if err := s.semantic.Check(ctx, vectors, indexWait); err != nil {
			warning := b.Redact("search matches by words alone, because " + err.Error())
			inspection.Warnings = append(inspection.Warnings, warning)
		}
	}
	return inspection, nil
}

// unmatchedNames returns a warning for each overlay and each rule of the policy that names a tool which is not there.
func (s *setup) unmatchedNames(all survey, caller tool.Caller) (warnings []string) {
	for _, overlay := range s.Knowledge.Overlays {
		if overlay.Tool != "" && s.isSurelyMissing(all, caller, overlay.Tool) {
			warning := fmt.Sprintf("the overlay for %q matches no tool, so it has no effect", overlay.Tool)
			warnings = append(warnings, warning)
		}
	}
	for _, rule := range s.Policy {
		for _, name := range rule.Tools {
			isPattern := strings.ContainsAny(name, "*?")
			if !isPattern && s.isSurelyMissing(all, caller, name) {
				warnings = append(warnings, fmt.Sprintf("the rule %q names %q, which is no tool", rule.Name, name))
			}
		}
	}
	return warnings
}

// isSurelyMissing reports whether no tool has a name. It is false where the tool may exist for another caller, or on
// a server that is down.
func (s *setup) isSurelyMissing(all survey, caller tool.Caller, name string) bool {
	for _, one := range all {
		if short, ok := strings.CutPrefix(name, one.kind+":"+one.name+":"); ok {
			return one.err == nil && one.listing.Find(short) == nil
		}
	}
	seesEverySource := caller.Sources == nil
	mayBeInPlugin := slices.ContainsFunc(s.providers, func(p *catalog.Provider) bool { return p.Owns(name) })
	return seesEverySource && !mayBeInPlugin
}

func (b *Bridge) inspectSource(ctx context.Context, caller tool.Caller, one surveyed) (SourceReport, error) {
	report := SourceReport{Name: one.name, Kind: one.kind, Tools: []ToolReport{}}
	if one.err != nil {
		report.Error = b.Redact(one.err.Error())
	}
	if one.source != nil {
		report.Account = one.source.Account.Name
		report.NeedsSignIn = one.needsSignIn()
	}
	if report.NeedsSignIn {
		report.Advice = one.source.Accounts.Advice(ctx, caller)
	}
	for _, warning := range one.listing.Warnings {
		report.Warnings = append(report.Warnings, b.Redact(warning))
	}

	pins, err := b.pinsIfChanged(ctx, one.listing)
	if err != nil {
		return report, err
	}
	for _, entry := range one.listing.Entries {
		toolReport := b.inspectTool(caller, entry)
		if entry.AwaitsAcceptance() {
			toolReport.Change = b.changeSince(pins[entry.Definition.Name], entry.Definition)
		}
		report.Tools = append(report.Tools, toolReport)
		if hasGatedQuery(entry, one.listing) {
			warning := fmt.Sprintf("%s cannot be settled by %s, which is gated; class it read_only",
				entry.Name, entry.Rule.Queryable.Tool)
			report.Warnings = append(report.Warnings, warning)
		}
		if before := entry.Rule.Before; before != nil && isGatedIn(one.listing, before.Tool) {
			warning := fmt.Sprintf("what %s changes cannot be read by %s, which is gated; class it read_only",
				entry.Name, before.Tool)
			report.Warnings = append(report.Warnings, warning)
		}
	}
	return report, nil
}

// pinsIfChanged reads a source's pins, unless none of its tools waits to be accepted.
func (b *Bridge) pinsIfChanged(ctx context.Context, listing *catalog.Listing) (map[string]tool.Pin, error) {
	i := slices.IndexFunc(listing.Entries, (*catalog.Entry).AwaitsAcceptance)
	if i < 0 {
		return nil, nil
	}
	return b.store.Pin(ctx, listing.Entries[i].Source.Prefix(), nil)
}

// hasGatedQuery reports whether a tool is queryable by one that is itself gated, and so could not be asked.
func hasGatedQuery(entry *catalog.Entry, listing *catalog.Listing) bool {
	return entry.Rule.Queryable != nil && isGatedIn(listing, entry.Rule.Queryable.Tool)
}

func isGatedIn(listing *catalog.Listing, short string) bool {
	entry := listing.Find(short)
	return entry != nil && entry.Class.Gated()
}

func (b *Bridge) changeSince(pinned tool.Pin, definition tool.Definition) *DefinitionChange {
	now := catalog.PinOf(definition)
	diff := udiff.Unified("pinned", "now", indented(pinned.Definition), indented(now.Definition))
	return &DefinitionChange{Digest: now.Digest, Diff: b.redactor.Load().SecretsOnly().Text(diff)}
}

func indented(text []byte) string {
	var out bytes.Buffer
	_ = json.Indent(&out, text, "", "  ") // a pin that is missing shows as nothing
	return out.String() + "\n"
}

func (b *Bridge) inspectTool(caller tool.Caller, entry *catalog.Entry) ToolReport {
	report := ToolReport{Tool: entry.Name, Class: entry.Class, Why: entry.ClassReason}
	report.HasBefore = entry.Rule.Before != nil
	for _, parameter := range entry.Parameters() {
		if parameter.Required {
			report.Required = append(report.Required, b.Redact(parameter.Name))
		}
	}
	outlook := b.setup.Load().outlook(caller, entry)
	switch {
	case entry.Hidden != "":
		report.Path = "denied"
		report.Why = entry.Hidden
	case !access.MayCall(caller, entry.Class):
		report.Path = "denied"
		report.Why += "; no role admits this class"
	case entry.Class.Gated(), entry.Changed && outlook.Effect == policy.Approve:
		report.Path = "gated"
	default:
		report.Path = "direct"
	}

	for _, step := range outlook.Steps {
		if report.Path != "denied" && step.MayApply() {
			report.Rules = append(report.Rules, step.Rule)
		}
	}
	if _, err := entry.Schema(); err != nil {
		report.Note = cut(b.Redact("arguments are not checked, because the schema cannot be used: "+err.Error()), 300)
	}
	return report
}

// Accept has repin store a tool's present definition, if that is the one with the given digest.
func (b *Bridge) Accept(
	ctx context.Context, caller tool.Caller, name, digest string, repin func(source, tool string, pin tool.Pin) error,
) error {
	entry, err := b.setup.Load().entryOf(ctx, caller, name, time.Now())
	switch {
	case err != nil:
		return errors.New(b.Redact(err.Error()))
	case entry == nil:
		return actions.Errorf(actions.ErrInvalid, "there is no tool named %.200q", name)
	case !entry.Changed:
		return actions.Errorf(actions.ErrConflict, "%s has no change to accept", name)
	}

	pin := catalog.PinOf(entry.Definition)
	if pin.Digest != digest {
		return actions.Errorf(actions.ErrConflict,
			"that is not the digest of %s as it stands; look at the difference again", name)
	}
	defer entry.Source.Invalidate()
	return repin(entry.Source.Prefix(), entry.Definition.Name, pin)
}
