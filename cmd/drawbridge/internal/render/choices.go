package render

import (
	"fmt"
	"io"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/display"
)

// Choices prints the commands for what a reviewer can do next. program is how to call Drawbridge.
func Choices(w io.Writer, a *host.Review, program string) {
	if pending := a.RowsWith(actions.Pending); pending != nil {
		Warnings(w, a)
		writeDecisionCommands(w, a, pending, program)
		return
	}
	if unknown := a.RowsWith(actions.Unknown); unknown != nil {
		n := unknown[0]
		if warning := a.States[n-1].TaskWarning(); warning != "" {
			fmt.Fprintf(w, "\n%s\n", warning)
		}
		fmt.Fprintf(w, "\nRow %d may or may not have taken effect. Check at its server, then run one of:\n", n)
		fmt.Fprintf(w, "  %s actions resolve %s --row %d --succeeded\n", program, a.ID, n)
		fmt.Fprintf(w, "  %s actions resolve %s --row %d --failed\n", program, a.ID, n)
		for _, part := range a.Needed(n) {
			fmt.Fprintf(w, "A later row needs %s, so with --succeeded give a --result that has it.\n", display.Line(part.String()))
		}
		return
	}
	fmt.Fprintln(w, "\nA serving host continues a decided run by itself. To continue it here, or see how it ended:")
	fmt.Fprintf(w, "  %s runs resume %s\n", program, a.RunID)
}

// Warnings says what a reviewer should know before deciding the pending rows. There must be some.
func Warnings(w io.Writer, a *host.Review) {
	pending := a.RowsWith(actions.Pending)
	first := pending[0]
	if votes := a.States[first-1].Votes; votes != nil {
		unmet := actions.Unmet(a.Rows[first-1].Needs, votes)
		fmt.Fprintf(w, "\nRow %d is still pending: %s.\n", first, display.Line(unmet))
	}
	for _, warning := range a.ActionWarnings() {
		fmt.Fprintf(w, "\n%s\n", warning)
	}
	if risk := a.RejectionRisk(pending); risk != "" && a.Caution() == "" {
		fmt.Fprintf(w, "\n%s\n", risk)
	}
}

func writeDecisionCommands(w io.Writer, a *host.Review, pending actions.RowSet, program string) {
	fmt.Fprintf(w, "\nTo decide %s (add --rows to decide only some):\n", pending.Phrase())
	fmt.Fprintf(w, "  %s actions approve %s --digest %s\n", program, a.ID, a.Digest)
	fmt.Fprintf(w, "  %s actions reject %s --reason TEXT\n", program, a.ID)
	if len(a.Rows) > 1 {
		fmt.Fprintln(w, "To leave some rows out, and let the others run:")
		fmt.Fprintf(w, "  %s actions skip %s --rows N --reason TEXT\n", program, a.ID)
		fmt.Fprintln(w, "If a row fails, the rest are reviewed again, unless you approve with --keep-going.")
	}
	if a.OffersAsShown() {
		fmt.Fprintln(w, "If those reads differ every time, approve with --as-shown, which does not make them again.")
	}
}
