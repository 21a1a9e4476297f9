package config

import (
	"cmp"
	"errors"
	"math"
	"reflect"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"
)

// A Size is a number of bytes, written like 64KiB.
type Size int64

func (s Size) String() string { return humanize.IBytes(uint64(s)) }

// UnmarshalYAML implements [yaml.Unmarshaler].
func (s *Size) UnmarshalYAML(node *yaml.Node) error {
	n, err := humanize.ParseBytes(node.Value)
	hasComma := strings.Contains(node.Value, ",") // 1,5MiB would be read as 15
	if err != nil || n > math.MaxInt64/4 || hasComma {
		return errors.New("not a size")
	}
	*s = Size(n)
	return nil
}

// Limits bound what scripts may do. A zero field has its default. Each run
// stores its limits as JSON under these field names, in nanoseconds and bytes.
type Limits struct {
	// These apply to each run.
	CPU           time.Duration `yaml:"cpu,omitempty"`
	Wall          time.Duration `yaml:"wall,omitempty"`
	Memory        Size          `yaml:"memory,omitempty"`
	Script        Size          `yaml:"script,omitempty"`
	Output        Size          `yaml:"output,omitempty"`
	Files         Size          `yaml:"files,omitempty"`
	Journal       Size          `yaml:"journal,omitempty"`
	ToolCalls     int           `yaml:"tool_calls,omitempty"`
	Result        Size          `yaml:"result,omitempty"`
	CallTimeout   time.Duration `yaml:"call_timeout,omitempty"`
	ParallelCalls int           `yaml:"parallel_calls,omitempty"`
	ActionRows    int           `yaml:"action_rows,omitempty"`
	ApprovalTTL   time.Duration `yaml:"approval_ttl,omitempty"`
	// Replay may be zero even in the limits of a run. Use [Limits.ReplayLimit].
	Replay time.Duration `yaml:"replay,omitempty"`

	// These apply to each host.
	ConcurrentRuns int `yaml:"concurrent_runs,omitempty" shared:"true"`
	QueuedRuns     int `yaml:"queued_runs,omitempty" shared:"true"`
	// These apply to each identity. The last two have no default.
	PendingActions  int `yaml:"pending_actions,omitempty" shared:"true"`
	CallsPerMinute  int `yaml:"calls_per_minute,omitempty" shared:"true"`
	RunsPerIdentity int `yaml:"runs_per_identity,omitempty" shared:"true"`
}

var defaultLimits = Limits{
	CPU:            10 * time.Second,
	Wall:           10 * time.Minute,
	Memory:         256 << 20,
	Script:         1 << 20,
	Output:         64 << 10,
	Files:          64 << 20,
	Journal:        128 << 20,
	ToolCalls:      10_000,
	Result:         16 << 20,
	CallTimeout:    time.Minute,
	ParallelCalls:  16,
	ActionRows:     5000,
	ApprovalTTL:    24 * time.Hour,
	ConcurrentRuns: 32,
	QueuedRuns:     128,
	PendingActions: 100,
}

// ReplayLimit is the processor time that all of a run's replays may take. By default it is ten times CPU.
func (l Limits) ReplayLimit() time.Duration { return cmp.Or(l.Replay, 10*l.CPU) }

// ceilings are the highest values of the limits that have one. SQLite holds at most a billion bytes in one value, and
// WebAssembly addresses 4 GiB.
var ceilings = Limits{
	Memory:  4 << 30,
	Script:  256 << 20,
	Output:  256 << 20,
	Journal: 512 << 20,
	Result:  256 << 20,
}

// field returns one of the limits, which can be set. Every limit is an integer.
func (l *Limits) field(field reflect.StructField) reflect.Value {
	return reflect.ValueOf(l).Elem().FieldByIndex(field.Index)
}

// fill gives each limit that is zero its default, and checks the others.
func (l *Limits) fill(o origin, at string) error {
	for field, value := range reflect.ValueOf(l).Elem().Fields() {
		ceiling := ceilings.field(field)
		switch {
		case value.Int() < 0:
			return o.errorf(at+"."+keyOf(field), "must be above zero")
		case value.Int() == 0:
			value.Set(defaultLimits.field(field))
		case ceiling.Int() > 0 && value.Int() > ceiling.Int():
			return o.errorf(at+"."+keyOf(field), "can be at most %v", ceiling)
		}
	}
	return nil
}

// ParseLimits reads limits written as in a config file, or as JSON.
func ParseLimits(text []byte) (Limits, error) {
	var limits Limits
	err := (&origin{}).decode(text, &limits)
	return limits, err
}

// NamedLimits reads limits from their names and values, such as "cpu" and "2s".
func NamedLimits(values map[string]string) (Limits, error) {
	node := yaml.Node{Kind: yaml.MappingNode}
	for name, value := range values {
		node.Content = append(node.Content,
			&yaml.Node{Kind: yaml.ScalarNode, Value: strings.TrimSpace(name)},
			&yaml.Node{Kind: yaml.ScalarNode, Value: strings.TrimSpace(value)})
	}
	text, err := yaml.Marshal(&node)
	if err != nil {
		return Limits{}, err
	}
	return ParseLimits(text)
}

// Lowered returns l with the limits that a run has set for itself. It is an error if one of those is higher than in l,
// or is not a limit of one run.
func (l Limits) Lowered(own Limits) (Limits, error) {
	l.Replay = l.ReplayLimit()
	for field, value := range reflect.ValueOf(own).Fields() {
		if value.Int() == 0 {
			continue
		}
		at := "limits." + keyOf(field)
		limit := l.field(field)
		switch {
		case field.Tag.Get("shared") != "":
			return l, origin{}.errorf(at, "is not a limit of one run")
		case value.Int() < 0 || value.Int() > limit.Int():
			return l, origin{}.errorf(at, "can only be lowered, and the owner allows %v", limit)
		}
		limit.Set(value)
	}
	return l, nil
}
