package auditlog

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/host/internal/auth"
	"github.com/drawbridge/drawbridge/host/internal/checkpoint"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

// A Line is one record of an export.
type Line struct {
	store.Link
	// Checkpoint is set on the last line. It is a signed note that vouches for exactly the export's records.
	Checkpoint string `json:"checkpoint,omitempty"`
}

// ErrUnsigned is an export that has been written in full, and has no checkpoint.
var ErrUnsigned = errors.New("the export is not signed")

// Export visits the records as they are stored and hashed, oldest first, until visit fails. The last has a checkpoint,
// if they are one whole chain.
func (s *Service) Export(ctx context.Context, actor auth.Actor, filter store.Filter, visit func(Line) error) error {
	var chain store.Chain
	var last store.Link
	var whyUnsigned error
	err := s.Store.Links(ctx, scopeOf(actor), filter, func(link store.Link) error {
		previous := last
		last = link
		whyUnsigned = cmp.Or(whyUnsigned, appendExported(&chain, link))
		if previous.Seq == 0 {
			return nil
		}
		return visit(Line{Link: previous})
	})
	if err != nil || last.Seq == 0 {
		return err
	}

	line := Line{Link: last}
	if whyUnsigned == nil {
		line.Checkpoint, whyUnsigned = s.signStretch(ctx, chain.First, last)
	}
	if err := visit(line); err != nil || whyUnsigned == nil {
		return err
	}
	return fmt.Errorf("%w: %s", ErrUnsigned, store.HowBroken(whyUnsigned))
}

func appendExported(chain *store.Chain, link store.Link) error {
	if chain.Records > 0 && link.Seq > chain.Last.Seq+1 {
		return store.Broken("record %d has been removed, or left out by a filter", chain.Last.Seq+1)
	}
	return chain.Append(link)
}

// signStretch signs a part of the log, once it has followed the chain from there to the log's own checkpoint.
func (s *Service) signStretch(ctx context.Context, first int64, last store.Link) (note string, _ error) {
	whole, err := s.Sign(ctx)
	if err != nil {
		return "", err
	}
	if whole == nil {
		return "", store.Broken("it has been emptied")
	}
	exported := store.Anchor{Seq: last.Seq, Hash: last.Hash, When: "when it was exported"}
	exported.IfPruned = errors.New("retention has removed its records meanwhile")
	if _, err := s.Store.VerifyTail(ctx, exported, anchorOf(*whole)); err != nil {
		return "", err
	}

	key, err := s.Key()
	if err != nil {
		return "", err
	}
	stretch := *whole
	stretch.First = first
	stretch.Last = last.Seq
	stretch.Hash = last.Hash
	stretch.Recorded = last.Read().Time
	stretch.IsOfExport = true
	stretch, err = key.Sign(stretch)
	return stretch.Note, err
}

// maxLine bounds a line of an export.
const maxLine = 64 << 20

// VerifyExport checks that an export is whole, and that one of the public keys has signed exactly its records.
func VerifyExport(export io.Reader, publicKeys []string) (Verification, error) {
	v, err := verifyExport(export, publicKeys)
	if errors.Is(err, store.ErrBroken) {
		err = actions.Errorf(store.ErrBroken, "the export does not verify: %s", store.HowBroken(err))
	}
	return v, err
}

func verifyExport(export io.Reader, publicKeys []string) (v Verification, _ error) {
	var line Line
	lines := bufio.NewScanner(export)
	lines.Buffer(nil, maxLine)
	for number := 1; lines.Scan(); number++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		// The reading is strict, since a line with a second "record" could show its reader one that was not checked.
		line = Line{}
		if json.Unmarshal(lines.Bytes(), &line, json.RejectUnknownMembers(true)) != nil || line.Hash == "" {
			return v, store.Broken("line %d is not one that `audit export` writes", number)
		}
		if err := appendExported(&v.Chain, line.Link); err != nil {
			return v, err
		}
	}
	if err := lines.Err(); err != nil {
		return v, actions.Errorf(actions.ErrInvalid, "the export cannot be read: %w", err)
	}
	if line.Checkpoint == "" {
		return v, store.Broken("it does not end in a checkpoint, so it was cut short or never signed")
	}

	c, err := checkpoint.Open(line.Checkpoint, publicKeys...)
	switch {
	case errors.Is(err, checkpoint.ErrChanged), errors.Is(err, checkpoint.ErrOtherKey):
		return v, store.Broken("%w", err)
	case err != nil:
		return v, err
	case c.First != v.First || c.Last != v.Last.Seq:
		return v, store.Broken("records %d to %d were signed, and the export has %d to %d",
			c.First, c.Last, v.First, v.Last.Seq)
	case c.Hash != v.Last.Hash:
		return v, store.Broken("the export's records are not those that were signed")
	case c.Fault != "":
		return v, store.Broken("%s", c.Fault)
	}
	v.Checkpoint = &c
	return v, nil
}
