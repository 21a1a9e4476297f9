package bridge

import (
	"bytes"
	"context"
	"encoding/json"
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
	Name     string       `json:"name"`
	Kind     string       `json:"kind"`
	Error    string       `json:"error,omitempty"`
	Warnings []string     `json:"warnings,omitempty"`
	Tools    []ToolReport `json:"tools"`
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
}

// A DefinitionChange is how a tool differs from its pin.
type DefinitionChange struct {
	// Digest is that of the new definition.
	Digest string `json:"digest"`
	Diff   string `json:"diff"`
}

// Inspect connects to the caller's sources, and reports on every tool, hidden ones too.
// It also completes the embedding index, if there is one.
func (b *Bridge) Inspect(ctx context.Context, caller tool.Caller) (Inspection, error) {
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
	for _, overlay := range s.Knowledge.Overlays {
		if overlay.Tool != "" && s.matchesNothing(all, caller, overlay.Tool) {
			inspection.Warnings = append(inspection.Warnings, fmt.Sprintf("the overlay for %q matches no tool, so it has no effect", overlay.Tool))
		}
	}
	for _, rule := range s.Policy {
		for _, name := range rule.Tools {
			if !strings.ContainsAny(name, "*?") && s.matchesNothing(all, caller, name) {
				inspection.Warnings = append(inspection.Warnings, fmt.Sprintf("the rule %q names %q, which is no tool", rule.Name, name))
			}
		}
	}
	if s.semantic != nil {
		if _, err := s.semantic.Rank(ctx, &b.viewOf(s, caller, all).vectors, "check", 1, time.Hour); err != nil {
			inspection.Warnings = append(inspection.Warnings, b.Redact("search will match by words alone, because "+err.Error()))
		}
	}
	return inspection, nil
}

// matchesNothing is false where a tool may exist for another caller, or on a server that is down.
func (s *setup) matchesNothing(all survey, caller tool.Caller, name string) bool {
	for _, one := range all {
		if short, ok := strings.CutPrefix(name, one.kind+":"+one.name+":"); ok {
			return one.err == nil && one.listing.Find(short) == nil
		}
	}
	return caller.Sources == nil && !slices.ContainsFunc(s.providers, func(p *catalog.Provider) bool {
		_, _, ours := p.Plugin(name)
		return ours
	})
}

func (b *Bridge) inspectSource(ctx context.Context, caller tool.Caller, one surveyed) (_ SourceReport, err error) {
	report := SourceReport{Name: one.name, Kind: one.kind, Tools: []ToolReport{}}
	if one.err != nil {
		report.Error = b.Redact(one.err.Error())
	}
	for _, warning := range one.listing.Warnings {
		report.Warnings = append(report.Warnings, b.Redact(warning))
	}
	var pins map[string]tool.Pin
	for _, e := range one.listing.Entries {
		t := b.inspectTool(caller, e)
		if e.Changed && e.Hidden == "" {
			if pins == nil {
				if pins, err = b.store.Pin(ctx, e.Source.Prefix(), nil); err != nil {
					return report, err
				}
			}
			now := catalog.PinOf(e.Definition)
			diff := udiff.Unified("pinned", "now", indented(pins[e.Definition.Name].Definition), indented(now.Definition))
			t.Change = &DefinitionChange{now.Digest, b.redactor.Load().SecretsOnly().Text(diff)}
		}
		report.Tools = append(report.Tools, t)
		if query := e.Rule.Queryable; query != nil && one.listing.Find(query.Tool) != nil && one.listing.Find(query.Tool).Class.Gated() {
			report.Warnings = append(report.Warnings, fmt.Sprintf("%s cannot be settled by %s, which is gated; class it read_only", e.Name, query.Tool))
		}
	}
	return report, nil
}

func indented(text []byte) string {
	var out bytes.Buffer
	_ = json.Indent(&out, text, "", "  ") // a pin that is missing shows as nothing
	return out.String() + "\n"
}

func (b *Bridge) inspectTool(caller tool.Caller, e *catalog.Entry) ToolReport {
	report := ToolReport{Tool: e.Name, Class: e.Class, Path: "direct", Why: e.Why}
	outlook := b.setup.Load().outlook(caller, e)
	switch {
	case e.Hidden != "":
		report.Path, report.Why = "denied", e.Hidden
	case !access.MayCall(caller, e.Class):
		report.Path, report.Why = "denied", e.Why+"; no role admits this class"
	case e.Class.Gated(), e.Changed && outlook.Effect == policy.Approve:
		report.Path = "gated"
	}
	for _, step := range outlook.Steps {
		if report.Path != "denied" && step.Result != "does not apply" {
			report.Rules = append(report.Rules, step.Rule)
		}
	}
	if _, err := e.Schema(); err != nil {
		report.Note = cut(b.Redact("arguments are not checked, because the schema cannot be used: "+err.Error()), 300)
	}
	return report
}

// Accept has repin store a tool's present definition, if that is the one with the given digest.
func (b *Bridge) Accept(ctx context.Context, caller tool.Caller, name, digest string, repin func(source, tool string, pin tool.Pin) error) error {
	e, err := b.setup.Load().entryOf(ctx, caller, name, time.Now())
	switch {
	case err != nil:
		return fmt.Errorf("%s", b.Redact(err.Error()))
	case e == nil:
		return actions.Errorf(actions.ErrInvalid, "there is no tool named %.200q", name)
	case !e.Changed:
		return actions.Errorf(actions.ErrConflict, "%s has no change to accept", name)
	}
	pin := catalog.PinOf(e.Definition)
	if pin.Digest != digest {
		return actions.Errorf(actions.ErrConflict, "that is not the digest of %s as it stands; look at the difference again", name)
	}
	defer e.Source.Invalidate()
	return repin(e.Source.Prefix(), e.Definition.Name, pin)
}
