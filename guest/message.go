package guest

import (
	"bytes"
	"fmt"

	"github.com/vmihailenco/msgpack/v5"
)

// Every message is a MessagePack array of its fields, in the order declared
// here. JSON rides inside as raw bytes, so that the guest can use its C codec.

// A Message is one frame from the guest. Exactly one field is set.
type Message struct {
	Ready *Ready
	Calls []Call
	Exit  *Exit
}

// Ready ends the boot. It gives the addresses of the Python function that runs
// a script and of the empty tuple to call it with.
type Ready struct {
	Entry, NoArguments uint32
}

// SearchTool is the Tool of a [Call] that is a search, with the arguments "query" and "limit".
const SearchTool = "search_tools"

// A Call is one of a batch of independent tool calls.
type Call struct {
	Tool      string
	Arguments []byte // JSON
	Reason    string
	Line      int
	// UsesSkipped says that the arguments hold what a skipped row returned.
	UsesSkipped bool
	// Full asks for the whole result, as {"structured", "content"}. The answer's Binary then lists items of "content".
	Full bool
	// Foresight is nil unless the guest has been given a placeholder, and has something to tell.
	Foresight *Foresight
}

// Foresight is what a look-ahead tells of one of its calls. None of it is trusted.
type Foresight struct {
	// References is JSON that says which places in the arguments come from placeholders.
	References []byte
	// OpenLoop says that the call is inside a loop that ends on a condition.
	OpenLoop bool
	// Unwanted asks that the call, if it is a read, is not made and is answered as [Unknown].
	Unwanted bool
	// Affected says that the call names something that a planned write names.
	Affected bool
	// Obstacle completes "the script …", and says why the call can be neither made nor planned.
	// Advice says how to write the script otherwise.
	Obstacle, Advice string
	// Requires are the rows whose results the script has checked on its way to the call.
	Requires []int
	// Guesses are the guesses that were made since the last batch. Only one call of a batch has them.
	Guesses *Guesses
}

// Guesses are what a look-ahead has assumed about results that it has not had.
type Guesses struct {
	// New is a JSON list of the assumptions that the host has not been told of. They are numbered from 0 over the
	// whole look-ahead.
	New []byte
	// Uses holds pairs: the number of an assumption, then a row that it was made about, or 0.
	Uses []int
	// Overruled says that a check has been taken to pass, so the reads since the latest write may be out of date.
	Overruled bool
}

// How a script ended.
const (
	Returned = "returned" // Exit.Result is its value
	Raised   = "raised"   // an exception reached the top
	Starved  = "starved"  // that exception was a MemoryError
	Halted   = "halted"   // a look-ahead could go no further
)

// Exit is the guest's last message.
type Exit struct {
	How       string
	Result    []byte // JSON
	Message   string
	Traceback string
	Line      int
	// Outlook is nil unless the guest has been given a placeholder.
	Outlook *Outlook
	Images  []Image
}

// An [Exit] has at most MaxImages, each of at most MaxImageSize bytes.
const (
	MaxImages    = 6
	MaxImageSize = 1 << 20
)

// An Image is a chart that the script has saved or shown.
type Image struct {
	// Name is that of the file that it was saved as, if any.
	Name string
	PNG  []byte
}

// An Outlook is the rest of how a look-ahead ended.
type Outlook struct {
	Guesses Guesses
	// Advice says how to write the script so that it is not halted.
	Advice string
	// Amendments are each worth another look-ahead, best first. The host only hands them back, in a [Script].
	Amendments []string
}

// Kinds of [Answer], besides the names of the exceptions in the Python package.
const (
	Value       = "value"
	Placeholder = "placeholder" // a look-ahead's write has become a row
	Unknown     = "unknown"     // a look-ahead's read depends on those rows
	Skipped     = "skipped"     // a reviewer has left the call out
	Omitted     = "omitted"     // a write has succeeded, and Data says why it has no result
)

// An Answer is the host's reply to one [Call].
type Answer struct {
	Kind string
	// Data is JSON for a Value, and the message for an exception. The first Placeholder or Unknown for a tool has
	// the shape of its results, as JSON, if that is known.
	Data []byte
	// Binary lists the items of a list Value whose "data" is base64.
	Binary []int
	// Row is the call's row in its plan, or 0 if it is no write.
	Row int
	// HasMore says that the result held more than this Value, which a call with Full would get.
	HasMore bool
}

// A Script is the host's first message.
type Script struct {
	Code string
	// InThread says that the guest returns to the host after its [Exit], so that its state can be kept.
	InThread bool
	// Amendments is empty, or one of an earlier [Outlook]'s.
	Amendments string
}

// Encode frames what the host sends: first the script, then one []Answer for each batch of calls.
func Encode[T Script | []Answer](message T) ([]byte, error) {
	frame := bytes.NewBuffer(make([]byte, headerSize, 256))
	enc := msgpack.NewEncoder(frame)
	enc.UseArrayEncodedStructs(true)
	if err := enc.Encode(message); err != nil {
		return nil, err
	}
	return seal(frame.Bytes()), nil
}

func decode(payload []byte) (*Message, error) {
	if err := scan(payload); err != nil {
		return nil, err
	}
	var m Message
	if err := msgpack.Unmarshal(payload, &m); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	set := 0
	for _, present := range []bool{m.Ready != nil, len(m.Calls) > 0, m.Exit != nil} {
		if present {
			set++
		}
	}
	if set != 1 {
		return nil, fmt.Errorf("%w: %d messages in one frame", ErrMalformed, set)
	}
	return &m, nil
}
