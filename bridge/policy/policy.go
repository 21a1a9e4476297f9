// Package policy applies an owner's ordered rules, written in CEL, to a call.
package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/ext"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/internal/access"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

// maxCost bounds one evaluation of a rule, in CEL's own units: about one for each operation.
const maxCost = 1_000_000

// An Effect is what a rule does with a call.
type Effect string

// The effects, from the most lenient to the strictest.
const (
	Allow   Effect = "allow"
	Approve Effect = "approve"
	Deny    Effect = "deny"
)

// Choices lists the effects in that order.
func (Effect) Choices() []string { return []string{string(Allow), string(Approve), string(Deny)} }

func (e Effect) strictness() int { return slices.Index(e.Choices(), string(e)) }

// A Rule applies to a call that matches both Tools and When. The first that applies decides.
type Rule struct {
	Name string `yaml:"name"`
	// Tools are full names, in which * stands for any text. Nil means all.
	Tools []string `yaml:"tools,omitempty"`
	// When is a CEL condition over caller, tool and arguments. Empty means always.
	When string `yaml:"when,omitempty"`
	Then Effect `yaml:"then"`
	// Approvers and Quorum are for Approve. By default it takes one approval, by any reviewer.
	Approvers []string `yaml:"approvers,omitempty"`
	Quorum    int      `yaml:"quorum,omitempty"`
	// Message is for Deny, and tells the agent why.
	Message string `yaml:"message,omitempty"`
}

// A Compiled rule is safe for concurrent use.
type Compiled struct {
	Rule
	filter   access.Filter
	program  cel.Program // nil if there is no condition
	spelling spelling
}

// Compile checks a rule.
func Compile(rule Rule) (Compiled, error) {
	c := Compiled{Rule: rule, filter: access.NewFilter(tool.Rules{Allow: rule.Tools})}
	switch {
	case rule.Name == "" || rule.Then.strictness() < 0:
		return c, errors.New("a rule needs a name, and then: allow, approve or deny")
	case rule.Then != Approve && (rule.Approvers != nil || rule.Quorum != 0):
		return c, errors.New("approvers and quorum go with then: approve")
	case rule.Approvers != nil && len(slices.Compact(slices.Sorted(slices.Values(rule.Approvers)))) < max(rule.Quorum, 1):
		return c, errors.New("there are fewer approvers than its quorum")
	case rule.Then == Allow && rule.Tools == nil && rule.When == "":
		return c, errors.New(`this would allow every call; if that is meant, say tools: ["*"]`)
	case rule.When == "":
		return c, nil
	}
	// Declaring each field by its dotted name makes a misspelt one an error here, and not at a call.
	options := []cel.EnvOption{cel.Variable("arguments", cel.MapType(cel.StringType, cel.DynType)), cel.Variable("caller.roles", cel.ListType(cel.StringType)),
		cel.CrossTypeNumericComparisons(true), cel.OptionalTypes(), ext.Strings()}
	for name, value := range (Call{}).fields() {
		if _, isText := value.(string); isText {
			options = append(options, cel.Variable(name, cel.StringType))
		}
	}
	env, err := cel.NewEnv(options...)
	if err != nil {
		return c, err
	}
	ast, issues := env.Compile(rule.When)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return c, fmt.Errorf("when: column %d: %s; the variables are arguments, caller.{name,roles,tenant,namespace,manager} and tool.{name,kind,source,class}",
			first.Location.Column()+1, strings.TrimSuffix(first.Message, " (in container '')"))
	}
	if kind := ast.OutputType(); kind != cel.BoolType && kind != cel.DynType {
		return c, fmt.Errorf("when: it gives a %s, and must give true or false", kind)
	}
	c.spelling = spellingOf(rule.When)
	c.program, err = env.Program(ast, cel.CostLimit(maxCost))
	return c, err
}

// A Call is what the rules are asked about.
type Call struct {
	Caller tool.Caller
	Class  tool.Class
	// Changed says that the tool differs from its pin. A rule that would allow the call then asks for approval.
	Changed bool
	// Call has the tool's full name. Nil Arguments are all unknown, as is any place that a reference fills.
	actions.Call
}

func (c Call) fields() map[string]any {
	kind, rest, _ := strings.Cut(c.Tool, ":")
	source, _, _ := strings.Cut(rest, ":")
	roles := []string{}
	for _, role := range c.Caller.Roles {
		roles = append(roles, string(role))
	}
	return map[string]any{
		"caller.name": c.Caller.Name, "caller.roles": roles, "caller.tenant": c.Caller.Tenant, "caller.namespace": c.Caller.Namespace, "caller.manager": c.Caller.Manager,
		"tool.name": c.Tool, "tool.kind": kind, "tool.source": source, "tool.class": string(c.Class),
	}
}

// A Step is how one rule fared.
type Step struct {
	Rule string `json:"rule"`
	// Result is "applies", "does not apply", or "may apply: " and why that cannot be told.
	// An allow rule that applies to a changed tool adds that.
	Result string `json:"result"`
}

// A Verdict is the strictest outcome that the rules can have for a call.
type Verdict struct {
	Effect Effect `json:"effect"`
	// Rule is the one behind the effect, or "" if that is the tool's class.
	Rule    string `json:"rule,omitempty"`
	Message string `json:"message,omitempty"`
	// Doubt, if set, is why it cannot be told whether that rule applies.
	Doubt string         `json:"doubt,omitempty"`
	Needs []actions.Need `json:"needs,omitempty"`
	Steps []Step         `json:"steps,omitempty"`
}

// A Policy is rules in order. The empty one leaves every call to its class.
type Policy []Compiled

// Allowed returns patterns for the names of the tools that some rule may allow.
func (p Policy) Allowed() (patterns []string) {
	for _, rule := range p {
		switch {
		case rule.Then != Allow:
		case rule.Tools == nil:
			return []string{"*"}
		default:
			patterns = append(patterns, rule.Tools...)
		}
	}
	return patterns
}

// Decide applies the first rule that matches. A rule that fails, or that needs a value
// which is not yet known, may or may not apply: the verdict is then as strict as either way.
func (p Policy) Decide(call Call) Verdict {
	var v Verdict
	var variables map[string]any
	consider := func(rule Rule, doubt string) {
		if rule.Then == Approve && rule.Name != "" {
			v.Needs = append(v.Needs, actions.Need{Rule: rule.Name, Approvers: rule.Approvers, Quorum: cmp.Or(rule.Quorum, 1)})
		}
		if rule.Then.strictness() > v.Effect.strictness() || rule.Then == v.Effect && doubt == "" && rule.Name != "" {
			v.Effect, v.Rule, v.Message, v.Doubt = rule.Then, rule.Name, rule.Message, doubt
		}
		if v.Effect == Deny {
			v.Needs = nil
		}
	}
	for _, rule := range p {
		if rule.filter.Hides(call.Tool) != "" {
			continue
		}
		outcome := "applies"
		if rule.Then == Allow && call.Changed {
			rule.Then = Approve
			outcome = "applies, but the tool has changed since it was pinned"
		}
		if variables == nil {
			variables = call.fields()
			variables["arguments"] = func() any { return valueOf(call.Call) }
		}
		applies, err := rule.applies(variables)
		switch err = cmp.Or(rule.spelling.check(call.Arguments), err); {
		case err != nil:
			v.Steps = append(v.Steps, Step{rule.Name, fmt.Sprintf("may apply: %.200v", err)})
			// With no arguments at all, the question is what the tool is like at best.
			if call.Arguments != nil || rule.Then != Deny {
				consider(rule.Rule, fmt.Sprintf("%.200v", err))
			}
		case applies:
			v.Steps = append(v.Steps, Step{rule.Name, outcome})
			consider(rule.Rule, "")
			return v
		default:
			v.Steps = append(v.Steps, Step{rule.Name, "does not apply"})
		}
	}
	if call.Class.Gated() {
		consider(Rule{Then: Approve}, "")
	} else {
		consider(Rule{Then: Allow}, "")
	}
	return v
}

func (c Compiled) applies(variables map[string]any) (bool, error) {
	if c.program == nil {
		return true, nil
	}
	value, _, err := c.program.Eval(variables)
	if err != nil {
		return false, err
	}
	applies, ok := value.Value().(bool)
	if !ok {
		return false, errors.New("it gave neither true nor false")
	}
	return applies, nil
}
