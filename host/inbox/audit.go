package inbox

import (
	"fmt"
	"slices"
	"time"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/audit"
	"github.com/drawbridge/drawbridge/host"
)

type auditPage struct {
	listing[audit.Record]
	// Owner says that the viewer may verify the chain, which holds every tenant's records.
	Owner    bool
	Verified *host.Verification
	Broken   error
}

func (v *visit) auditFilter() (host.Filter, error) {
	filter := v.filter()
	filter.Event = v.param("event")
	filter.Actor = v.param("actor")
	filter.Tool = v.param("tool")
	filter.RunID = v.param("run")
	filter.ActionID = v.param("action")
	if v.param("day") == "" {
		return filter, nil
	}
	day, err := time.Parse(time.DateOnly, v.param("day"))
	if err != nil {
		return filter, actions.Errorf(host.ErrInvalid, "a day is written like 2026-01-31")
	}
	filter.Since = day
	filter.Until = day.AddDate(0, 0, 1)
	return filter, nil
}

func (v *visit) audit() error {
	filter, err := v.auditFilter()
	if err != nil {
		return err
	}
	records, err := v.host.Audit.List(v.ctx, v.actor, filter)
	if err != nil {
		return err
	}
	slices.Reverse(records)
	data := auditPage{
		listing: newListing(records, func(r audit.Record) string { return fmt.Sprint(r.Seq) }),
		Owner:   v.actor.IsOwner(),
	}
	if data.Owner && v.param("verify") != "" {
		verified, err := v.host.Audit.Verify(v.ctx)
		data.Verified = &verified
		data.Broken = err
		v.r.Form.Del("verify") // the page's links must not verify again
	}
	return v.show(page{Template: "audit", Section: "audit", Title: "Audit log"}, data)
}
