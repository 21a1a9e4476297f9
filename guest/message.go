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
	// References is JSON that says which places in Arguments come from
	// placeholders. It is empty unless the guest has been given one.
	References []byte
	// OpenLoop says that the call is inside a loop that ends on a condition.
	// It is false unless the guest has been given a placeholder.
	OpenLoop bool
}

// How a script ended.
const (
	Returned = "returned" // Exit.Result is its value
	Raised   = "raised"   // an exception reached the top
	Starved  = "starved"  // that exception was a MemoryError
	Halted   = "halted"   // it needed the real value of a placeholder
)

// Exit is the guest's last message.
type Exit struct {
	How       string
	Result    []byte // JSON
	Message   string
	Traceback string
	Line      int
}

// Kinds of [Answer], besides the names of the exceptions in the Python package.
const (
	Value       = "value"
	Placeholder = "placeholder"
)

// An Answer is the host's reply to one [Call].
type Answer struct {
	Kind string
	// Data is JSON for a Value, and the message for an exception.
	Data []byte
	// Binary lists the items of a list Value whose "data" is base64.
	Binary []int
	// Row is the plan row whose result a Placeholder stands for.
	Row int
}

// A Turn is a script of a thread. After its [Exit], the guest returns to the host.
type Turn struct {
	Code string
}

// Encode frames what the host sends: first the script's text or a [Turn], then one []Answer
// for each batch of calls.
func Encode[T string | Turn | []Answer](message T) ([]byte, error) {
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
