package bridge

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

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
	// Stamp is another once any source has answered or failed again.
	Stamp string `json:"-"`
}

// add appends a report, or merges it into that of another identity which found the same.
func (in *Inspection) add(report SourceReport) {
	i := slices.IndexFunc(in.Servers, report.findsTheSameAs)
	if i < 0 {
		in.Servers = append(in.Servers, report)
		return
	}
	merged := &in.Servers[i]
	merged.For = append(merged.For, report.For...)
	merged.AskingSince = cmp.Or(merged.AskingSince, report.AskingSince)
	if report.SeenAt.Before(merged.SeenAt) {
		merged.SeenAt = report.SeenAt
	}
}

// A SourceReport is one source, or a gateway's inventory.
type SourceReport struct {
	Name     string   `json:"name"`
	Kind     string   `json:"kind"`
	Error    string   `json:"error,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Health is what this process saw of the source at SeenAt, which is zero if it has seen nothing.
	Health tool.Health `json:"health"`
	SeenAt time.Time   `json:"seen_at,omitzero"`
	// AskingSince is set while a request that was not waited for is under way.
	AskingSince time.Time `json:"asking_since,omitzero"`
	// For names the identities that a gateway or a plugin was asked for, if the inquiry had PluginUsers.
	For []string `json:"for,omitempty"`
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

// findsTheSameAs reports whether two identities' reports differ only in whose they are, and when they were made.
func (r SourceReport) findsTheSameAs(other SourceReport) bool {
	if r.For == nil || other.For == nil {
		return false
	}
	other.For = r.For
	other.SeenAt = r.SeenAt
	other.AskingSince = r.AskingSince
	return reflect.DeepEqual(r, other)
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
	// Change is set while the owner has a new definition of the tool to look at.
	Change *DefinitionChange `json:"change,omitempty"`
	// Required names the parameters that it needs, and HasBefore says that the owner has declared a read for it.
	Required  []string `json:"-"`
	HasBefore bool     `json:"-"`
}

// Inspect asks an inquiry's sources, and reports on their health and on every tool, hidden ones too.
func (b *Bridge) Inspect(ctx context.Context, inquiry Inquiry) (Inspection, error) {
	s := b.setup.Load()
	caller := inquiry.Caller
	own, all := s.examine(ctx, inquiry)
	inspection := Inspection{Servers: []SourceReport{}, Warnings: slices.Clone(s.Knowledge.Warnings)}
	inspection.Stamp = stampOf(all)
	for _, one := range all {
		report, err := b.inspectSource(ctx, one)
		if err != nil {
			return inspection, err
		}
		if one.isOfGateway() && len(inquiry.PluginUsers) > 0 {
			report.For = []string{one.caller.Name}
		}
		inspection.add(report)
	}
	inspection.Warnings = append(inspection.Warnings, s.unmatchedNames(own, caller)...)

	if s.semantic != nil {
		vectors := &b.viewOf(s, caller, own).vectors
		if err := s.semantic.Check(ctx, vectors, inquiry.IndexWait); err != nil {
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

func (b *Bridge) inspectSource(ctx context.Context, one examined) (SourceReport, error) {
	caller := one.caller
	report := SourceReport{
		Name:        one.name,
		Kind:        one.kind,
		Health:      one.seen.Health,
		SeenAt:      one.seen.At,
		AskingSince: one.seen.AskingSince,
		Tools:       []ToolReport{},
	}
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

	pins, err := b.pinsIfAnyDiffer(ctx, one.listing)
	if err != nil {
		return report, err
	}
	for _, entry := range one.listing.Entries {
		toolReport := b.inspectTool(caller, entry)
		toolReport.Change = b.changeOf(entry, pins[entry.Definition.Name])
		if toolReport.Change != nil && toolReport.Change.LostReadOnly {
			report.Warnings = append(report.Warnings, "the server no longer marks "+entry.Name+" read-only")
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

// hasGatedQuery reports whether a tool is queryable by one that is itself gated, and so could not be asked.
func hasGatedQuery(entry *catalog.Entry, listing *catalog.Listing) bool {
	return entry.Rule.Queryable != nil && isGatedIn(listing, entry.Rule.Queryable.Tool)
}

func isGatedIn(listing *catalog.Listing, short string) bool {
	entry := listing.Find(short)
	return entry != nil && entry.Class.Gated()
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
