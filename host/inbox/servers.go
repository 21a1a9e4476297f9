package inbox

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/drawbridge/drawbridge/bridge"
	"github.com/drawbridge/drawbridge/host/display"
)

type serversPage struct {
	Servers []server
	// Changes are the tools whose definitions differ from their pins.
	Changes  []bridge.ToolReport
	Warnings []string
	// HasConfigFault says that no source could be mounted, so that it is not known which there are.
	HasConfigFault bool
	Owner          bool
}

type server struct {
	bridge.SourceReport
	// Paths counts its tools that are direct, gated and denied.
	Paths map[string]int
}

func (v *visit) servers() error {
	done, err := v.acceptanceNotice()
	if err != nil {
		return err
	}
	return v.showServers(page{Done: done})
}

func (v *visit) showServers(p page) error {
	// If the script's own update asked every source again, each answer would lead to another update.
	inspect := v.host.Discovery.InspectBriefly
	if isUpdate := v.r.Header.Get("Accept") == "*/*"; isUpdate {
		inspect = v.host.Discovery.LastSeen
	}
	inspection, err := inspect(v.ctx, v.actor)

	data := serversPage{Warnings: inspection.Warnings, Owner: v.actor.IsOwner()}
	data.HasConfigFault = err != nil && errors.Is(err, v.host.Settings.Current().Unusable)
	switch {
	case data.HasConfigFault && v.actor.SeesWholeHost():
		data.Warnings = []string{v.host.Bridge.Redact(err.Error())}
	case data.HasConfigFault:
		data.Warnings = []string{"The config has a fault, which its owner can see."}
	case err != nil:
		return err
	}
	for _, source := range inspection.Servers {
		data.add(source)
	}

	p.Template = "servers"
	p.Section = "servers"
	p.Title = "Servers"
	p.Watch = v.root + "/servers/news?" + url.Values{"seen": {inspection.Stamp}}.Encode()
	return v.show(p, data)
}

// add lists a source, and any change to one of its tools that another user of the same plugin has not had too.
func (p *serversPage) add(source bridge.SourceReport) {
	paths := map[string]int{}
	for _, tool := range source.Tools {
		paths[tool.Path]++
		isSame := func(other bridge.ToolReport) bool {
			return other.Tool == tool.Tool && other.Change.Digest == tool.Change.Digest
		}
		if tool.Change != nil && !slices.ContainsFunc(p.Changes, isSame) {
			p.Changes = append(p.Changes, tool)
		}
	}
	p.Servers = append(p.Servers, server{SourceReport: source, Paths: paths})
}

// watchServers answers once a source has answered or failed, or the config has been edited, or else after a while.
func (v *visit) watchServers() error {
	ctx, cancel := context.WithTimeout(v.ctx, watchTime)
	defer cancel()
	if hasChanged := v.host.Discovery.Watch(ctx, v.actor, v.param("seen")); !hasChanged {
		v.w.WriteHeader(http.StatusNoContent)
	}
	return nil
}

func (v *visit) accept() error {
	name, digest := v.r.PostFormValue("tool"), v.param("digest")
	did := "accept"
	err := v.host.Discovery.Accept(v.ctx, v.actor, name, digest)
	switch {
	case errors.Is(err, bridge.ErrAlreadyAccepted):
		did = "accept-again"
	case err != nil:
		return v.showServers(page{problem: err})
	}
	return v.redirect("/servers?" + url.Values{"did": {did}, "tool": {name}, "digest": {digest}}.Encode())
}

// acceptanceNotice says what the address claims that [visit.accept] has done, but only while the pins bear that out.
func (v *visit) acceptanceNotice() (string, error) {
	did, name := v.param("did"), v.r.Form.Get("tool")
	if did != "accept" && did != "accept-again" {
		return "", nil
	}
	isAccepted, err := v.host.Discovery.IsAccepted(v.ctx, v.actor, name, v.param("digest"))
	switch {
	case err != nil || !isAccepted:
		return "", err
	case did == "accept-again":
		return "That definition of " + display.Tool(name) + " was already accepted.", nil
	}
	return "The definition of " + display.Tool(name) + " is accepted.", nil
}
