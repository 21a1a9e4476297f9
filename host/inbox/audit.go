package inbox

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/internal/auditlog"
)

type auditPage struct {
	listing[host.AuditMatch]
	// Trails are those of the newest rows that the search fits. HasAllTrails says that no other row on the page does.
	Trails       []host.AuditTrail
	HasAllTrails bool
	// AbsentWords are those of a search with no match that no record has.
	AbsentWords []string

	// Owner says that the viewer may verify the log, which holds every tenant's records.
	Owner    bool
	Verified *host.Verification
	// Broken is how the log differs from its checkpoints or its receipts.
	Broken error
}

func (v *visit) audit() error {
	p := page{Template: "audit", Section: "audit", Title: "Audit log"}
	data := auditPage{Owner: v.actor.IsOwner()}
	p.problem = v.searchAudit(&data)
	if data.Owner {
		if err := v.verifyAudit(&data); errors.Is(err, host.ErrBroken) {
			data.Broken = err
		} else if err != nil {
			p.problem = err
		}
	}
	return v.show(p, data)
}

func (v *visit) searchAudit(data *auditPage) error {
	filter, err := v.datedFilter()
	if err != nil {
		return err
	}
	filter.Event = v.param("event")
	filter.Actor = v.param("actor")
	filter.Tool = v.param("tool")
	filter.RunID = v.param("run")
	filter.ActionID = v.param("action")
	matches, err := v.host.Audit.Search(v.ctx, v.actor, filter)
	if err != nil {
		return err
	}

	slices.Reverse(matches)
	data.listing = newListing(matches, func(m host.AuditMatch) string { return fmt.Sprint(m.Seq) })
	for _, match := range data.Items {
		data.Trails = append(data.Trails, match.Trails...)
	}
	data.HasAllTrails = len(data.Trails) < auditlog.MaxTrails
	if len(matches) == 0 {
		data.AbsentWords, err = v.host.Audit.AbsentWords(v.ctx, v.actor, filter.Text)
	}
	return err
}

// verifyAudit checks the whole log if that is asked for, and otherwise only its latest checkpoint.
func (v *visit) verifyAudit(data *auditPage) error {
	if v.param("verify") == "" {
		return v.host.Audit.Fault(v.ctx)
	}
	var proofs host.Proofs
	if proof := v.param("head"); strings.Contains(proof, "\n") {
		proofs.Checkpoints = []string{proof}
	} else if proof != "" {
		proofs.Heads = []string{proof}
	}
	v.r.Form.Del("verify") // the page's links must not verify again

	verified, err := v.host.Audit.Verify(v.ctx, proofs)
	if err == nil {
		data.Verified = &verified
	}
	return err
}
