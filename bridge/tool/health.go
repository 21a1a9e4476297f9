package tool

import "context"

// A Health is what was last seen of a source. None is found out by calling a tool.
type Health string

// The states of health. The zero Health is none of them.
const (
	// Answering is a server that has listed its tools, or a gateway that has listed its plugins.
	Answering Health = "answering"
	// Reachable is an HTTP service whose addresses have accepted a connection.
	Reachable Health = "reachable"
	// Present is a source whose programs or folder are there.
	Present Health = "present"
	// Failing is a source that has failed the same tests.
	Failing Health = "failed"
	// Waiting is a source that has been asked for the first time, and has yet to answer.
	Waiting Health = "waiting"
	// Unchecked is a source of which only a call could tell.
	Unchecked Health = "unchecked"
)

// A Prober is a source whose list of tools does not show whether they can be called.
type Prober interface {
	// Probe returns Reachable, Present or Unchecked, or else what is wrong. It calls no tool, and sends no request.
	Probe(ctx context.Context) (Health, error)
}
