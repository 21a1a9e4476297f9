package inbox

import (
	"errors"
	"time"

	"github.com/drawbridge/drawbridge/bridge"
)

type serversPage struct {
	Servers []server
	// Changes are the tools whose definitions differ from their pins.
	Changes  []bridge.ToolReport
	Warnings []string
	Owner    bool
}

type server struct {
	bridge.SourceReport
	// Paths counts its tools that are direct, gated and denied.
	Paths map[string]int
}

func (v *visit) servers() error {
	inspection, err := v.host.Discovery.Inspect(v.ctx, v.actor, time.Second)
	isConfigFault := err != nil && errors.Is(err, v.host.Settings.Current().Unusable)
	switch {
	case isConfigFault && v.actor.SeesWholeHost():
		inspection.Warnings = []string{v.host.Bridge.Redact(err.Error())}
	case isConfigFault:
		inspection.Warnings = []string{"The config has a fault, which its owner can see."}
	case err != nil:
		return err
	}

	data := serversPage{Warnings: inspection.Warnings, Owner: v.actor.IsOwner()}
	for _, source := range inspection.Servers {
		paths := map[string]int{}
		for _, tool := range source.Tools {
			paths[tool.Path]++
			if tool.Change != nil {
				data.Changes = append(data.Changes, tool)
			}
		}
		data.Servers = append(data.Servers, server{SourceReport: source, Paths: paths})
	}
	p := page{Template: "servers", Section: "servers", Title: "Servers"}
	if v.param("did") == "accept" {
		p.Done = "The new definition is accepted."
	}
	return v.show(p, data)
}

func (v *visit) accept() error {
	if err := v.host.Discovery.Accept(v.ctx, v.actor, v.r.PostFormValue("tool"), v.param("digest")); err != nil {
		return err
	}
	return v.redirect("/servers?did=accept")
}
