package httpserver

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/internal/api"
)

const arrowFile = "application/vnd.apache.arrow.file"

func submitRows(ctx context.Context, s *host.Session, _ string, in api.RowsRequest) (*host.Report, error) {
	return s.ExecuteAction(ctx, in.Request())
}

func listActions(ctx context.Context, s *host.Session, _ string, in listQuery) ([]host.ActionSummary, error) {
	return s.Actions(ctx, in.filter())
}

func getAction(ctx context.Context, s *host.Session, id string, _ none) (*actions.Preview, error) {
	review, err := s.Review(ctx, id)
	if err != nil {
		return nil, err
	}
	return review.Preview(), nil
}

func export(w http.ResponseWriter, r *http.Request, s *host.Session) error {
	data, err := s.Export(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	sendBytes(w, arrowFile, data)
	return nil
}

// decide takes a list of rows such as "1-3,7". Only a list that is left out means every row.
func decide(ctx context.Context, s *host.Session, id string, d actions.Decision, rows *string) (*actions.Preview, error) {
	if rows != nil {
		chosen, err := actions.ParseRowSet(*rows)
		if err != nil {
			return nil, err
		}
		d.Rows = chosen
	}
	action, err := s.Decide(ctx, id, d)
	if err != nil {
		return nil, err
	}
	return s.Preview(ctx, action), nil
}

type approval struct {
	Digest    string  `json:"digest"`
	Rows      *string `json:"rows,omitempty" jsonschema:"such as 1-3,7; all by default"`
	KeepGoing bool    `json:"keep_going,omitempty"`
	AsShown   bool    `json:"as_shown,omitempty" jsonschema:"send the rows without making the script's reads again"`
}

func approve(ctx context.Context, s *host.Session, id string, in approval) (*actions.Preview, error) {
	d := actions.Decision{Approve: true, Digest: in.Digest, KeepGoing: in.KeepGoing, AsShown: in.AsShown}
	return decide(ctx, s, id, d, in.Rows)
}

type rejection struct {
	Reason string  `json:"reason"`
	Digest string  `json:"digest,omitempty"`
	Rows   *string `json:"rows,omitempty" jsonschema:"such as 1-3,7; all by default"`
}

func reject(ctx context.Context, s *host.Session, id string, in rejection) (*actions.Preview, error) {
	return decide(ctx, s, id, actions.Decision{Digest: in.Digest, Reason: in.Reason}, in.Rows)
}

type omission struct {
	Rows   string `json:"rows" jsonschema:"such as 1-3,7"`
	Reason string `json:"reason"`
	Digest string `json:"digest,omitempty"`
	DryRun bool   `json:"dry_run,omitempty" jsonschema:"decide nothing, and give the consequences as the warning"`
}

func skip(ctx context.Context, s *host.Session, id string, in omission) (*actions.Preview, error) {
	if !in.DryRun {
		return decide(ctx, s, id, actions.Decision{Skip: true, Digest: in.Digest, Reason: in.Reason}, &in.Rows)
	}
	chosen, err := actions.ParseRowSet(in.Rows)
	if err != nil {
		return nil, err
	}
	action, err := s.Action(ctx, id)
	if err != nil {
		return nil, err
	}
	unchanged := s.Preview(ctx, action)
	unchanged.Warning = action.SkipWarning(chosen)
	return unchanged, nil
}

type revision struct {
	Row       int             `json:"row"`
	Digest    string          `json:"digest"`
	Arguments json.RawMessage `json:"arguments"`
}

func edit(ctx context.Context, s *host.Session, id string, in revision) (*actions.Preview, error) {
	action, err := s.Edit(ctx, id, host.Edit(in))
	if err != nil {
		return nil, err
	}
	return s.Preview(ctx, action), nil
}

type resolution struct {
	Row       int             `json:"row"`
	Succeeded *bool           `json:"succeeded"`
	Result    json.RawMessage `json:"result,omitempty"`
	Reason    string          `json:"reason,omitempty"`
}

func resolve(ctx context.Context, s *host.Session, id string, in resolution) (*actions.Preview, error) {
	if in.Succeeded == nil {
		return nil, actions.Errorf(host.ErrInvalid, "succeeded is required")
	}
	settlement := actions.Settlement{Row: in.Row, Succeeded: *in.Succeeded, Result: in.Result, Note: in.Reason}
	action, err := s.Settle(ctx, id, settlement)
	if err != nil {
		return nil, err
	}
	return s.Preview(ctx, action), nil
}
