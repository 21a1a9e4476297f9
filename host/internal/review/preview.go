package review

import (
	"slices"

	"github.com/drawbridge/drawbridge/actions"
)

// Preview returns the view as the API gives it: the action's own preview, with the summary and each row's effect,
// marks and warnings.
func (v *View) Preview() *actions.Preview {
	preview := v.Action.Preview()
	preview.ReviewURL = v.URL
	for _, warning := range v.ActionWarnings() {
		preview.Warnings = append(preview.Warnings, warning.String())
	}
	for _, table := range v.tables() {
		if sentence := table.Sentence(); sentence != "" {
			preview.Summary = append(preview.Summary, sentence)
		}
		for _, r := range table.All {
			row := &preview.Rows[r.N-1]
			row.Effect = r.Effect
			row.Marks = r.Marks()
			for _, warning := range slices.Concat(table.Warnings, r.Warnings) {
				row.Warnings = append(row.Warnings, warning.String())
			}
		}
	}
	return preview
}
