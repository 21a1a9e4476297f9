// Package checkpoint signs and reads statements of where an audit log ended.
//
// A signed checkpoint is a note in the form of golang.org/x/mod/sumdb/note, under an Ed25519 key. Its text is:
//
//	drawbridge audit checkpoint 1
//	log 6b86b273ff34fce1
//	first 1
//	head 1200:HASH
//	recorded 2030-01-31T08:59:59.1Z
//	time 2030-01-31T09:00:00.25Z
//	since 2030-01-01T08:00:00Z
//
// The 1 in its first line is the version of the format. The lines "accepted", "fault" and "export" follow where they
// apply.
package checkpoint

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"golang.org/x/mod/sumdb/note"

	"github.com/drawbridge/drawbridge/actions"
)

const heading = "drawbridge audit checkpoint 1"

// A Checkpoint says which records a log had at one time.
type Checkpoint struct {
	// Log names the log. It is the same in all the log's checkpoints.
	Log string `json:"log"`
	// First and Last are the numbers of the records at the log's ends, and Hash is the last one's hash.
	First int64  `json:"first"`
	Last  int64  `json:"last"`
	Hash  string `json:"hash"`
	// Recorded is the last record's time, and Time is when the checkpoint was signed.
	Recorded time.Time `json:"recorded"`
	Time     time.Time `json:"time"`
	// Since is when the log was first signed. A change from before that does not show.
	Since time.Time `json:"since"`
	// Accepted is when the owner last accepted the log as it stood, in spite of earlier checkpoints.
	Accepted time.Time `json:"accepted,omitzero"`
	// Fault says how the log was found to differ from an earlier checkpoint. It stays until the owner accepts the log.
	Fault string `json:"fault,omitempty"`
	// IsOfExport says that First and Last are the ends of an export, and not of the log.
	IsOfExport bool `json:"export,omitempty"`

	// Key is the public key that has signed the checkpoint, and Note the signed text.
	Key  string `json:"key"`
	Note string `json:"note"`
}

// Head names the last record and, through its hash, all before it.
func (c Checkpoint) Head() string { return fmt.Sprint(c.Last, ":", c.Hash) }

func (c Checkpoint) text() string {
	lines := []string{
		heading,
		"log " + c.Log,
		"first " + strconv.FormatInt(c.First, 10),
		"head " + c.Head(),
		"recorded " + c.Recorded.UTC().Format(time.RFC3339Nano),
		"time " + c.Time.UTC().Format(time.RFC3339Nano),
		"since " + c.Since.UTC().Format(time.RFC3339Nano),
	}
	if !c.Accepted.IsZero() {
		lines = append(lines, "accepted "+c.Accepted.UTC().Format(time.RFC3339Nano))
	}
	if c.Fault != "" {
		lines = append(lines, "fault "+c.Fault)
	}
	if c.IsOfExport {
		lines = append(lines, "export")
	}
	return strings.Join(lines, "\n") + "\n"
}

// Errors of [Open].
var (
	// ErrOtherKey is a checkpoint that none of the given keys claims to have signed.
	ErrOtherKey = errors.New("the checkpoint was signed with another key")
	// ErrChanged is a checkpoint that is not what its key signed.
	ErrChanged = errors.New("the checkpoint has been changed since it was signed")
)

// CheckPublicKey accepts a text such as [Key.Public].
func CheckPublicKey(key string) error {
	if _, err := note.NewVerifier(key); err != nil {
		return actions.Errorf(actions.ErrInvalid, "that is not a public key, such as `drawbridge audit key` prints")
	}
	return nil
}

// Open reads a note that one of the public keys has signed.
func Open(signed string, publicKeys ...string) (Checkpoint, error) {
	for _, key := range publicKeys {
		verifier, err := note.NewVerifier(key)
		if err != nil {
			return Checkpoint{}, CheckPublicKey(key)
		}
		opened, err := note.Open([]byte(signed), note.VerifierList(verifier))
		if _, isOthers := errors.AsType[*note.UnverifiedNoteError](err); isOthers {
			continue
		}
		if err != nil {
			return Checkpoint{}, ErrChanged
		}
		c, err := parse(opened.Text)
		c.Key = key
		c.Note = signed
		return c, err
	}
	return Checkpoint{}, ErrOtherKey
}

func parse(text string) (c Checkpoint, _ error) {
	first, rest, _ := strings.Cut(text, "\n")
	if first != heading {
		return c, fmt.Errorf("this release cannot read a checkpoint that starts %.60q; upgrade Drawbridge", first)
	}
	fields := map[string]string{}
	for line := range strings.Lines(rest) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		fields[name] = value
	}

	// The signature shows that a host wrote these, so each is well formed or absent.
	last, hash, _ := strings.Cut(fields["head"], ":")
	c.Log = fields["log"]
	c.First, _ = strconv.ParseInt(fields["first"], 10, 64)
	c.Last, _ = strconv.ParseInt(last, 10, 64)
	c.Hash = hash
	c.Recorded, _ = time.Parse(time.RFC3339Nano, fields["recorded"])
	c.Time, _ = time.Parse(time.RFC3339Nano, fields["time"])
	c.Since, _ = time.Parse(time.RFC3339Nano, fields["since"])
	c.Accepted, _ = time.Parse(time.RFC3339Nano, fields["accepted"])
	c.Fault = fields["fault"]
	_, c.IsOfExport = fields["export"]
	return c, nil
}
