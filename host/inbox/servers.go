package inbox

import (
	"errors"

	"github.com/drawbridge/drawbridge/bridge"
)

type serverView struct {
	bridge.SourceReport
	// Paths counts its tools that are direct, gated and denied.
	Paths map[string]int
}

func (v *visit) servers() error {
	var view struct {
		Servers  []serverView
		Changes  []bridge.ToolReport
		Warnings []string
		Owner    bool
	}
	inspection, err := v.Inspect(v.ctx)
	switch isConfigFault := err != nil && errors.Is(err, v.host.Usable()); {
	case isConfigFault && v.SeesWholeHost():
		inspection.Warnings = []string{v.host.Redact(err.Error())}
	case isConfigFault:
		inspection.Warnings = []string{"The config has a fault, which its owner can see."}
	case err != nil:
		return err
	}
	view.Warnings, view.Owner = inspection.Warnings, v.Name() == ""
	for _, source := range inspection.Servers {
		server := serverView{source, map[string]int{}}
		for _, t := range source.Tools {
			if server.Paths[t.Path]++; t.Change != nil {
				view.Changes = append(view.Changes, t)
			}
		}
		view.Servers = append(view.Servers, server)
	}
	return v.show(page{Template: "servers", Section: "servers", Title: "Servers"}, view)
}

func (v *visit) accept() error {
	if err := v.Accept(v.ctx, v.r.PostFormValue("tool"), v.param("digest")); err != nil {
		return err
	}
	return v.redirect("/servers?did=accept")
}
