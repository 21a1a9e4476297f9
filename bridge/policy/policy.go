// Package policy applies an owner's ordered rules, written in CEL, to a call.
//
// A decision is a pure function of the rules and the call. Where it cannot be told whether a rule applies, the verdict
// is the stricter of the two that are possible. A [Policy] is safe for concurrent use.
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

// Compile checks a rule, and prepares its condition.
func Compile(rule Rule) (Compiled, error) {
	c := Compiled{Rule: rule, filter: access.NewFilter(tool.Rules{Allow: rule.Tools})}
	if err := rule.check(); err != nil {
		return c, err
	}
	if rule.When == "" {
		return c, nil
	}

	program, err := compileCondition(rule.When)
	if err != nil {
		return c, err
	}
	c.program = program
	c.spelling = spellingOf(rule.When)
	return c, nil
}

// check accepts a rule whose fields agree with each other.
func (r Rule) check() error {
	distinctApprovers := len(slices.Compact(slices.Sorted(slices.Values(r.Approvers))))
	switch {
	case r.Name == "" || r.Then.strictness() < 0:
		return errors.New("a rule needs a name, and then: allow, approve or deny")
	case r.Then != Approve && (r.Approvers != nil || r.Quorum != 0):
		return errors.New("approvers and quorum go with then: approve")
	case r.Approvers != nil && distinctApprovers < max(r.Quorum, 1):
		return errors.New("there are fewer approvers than its quorum")
	case r.Then == Allow && r.Tools == nil && r.When == "":
		return errors.New(`this would allow every call; if that is meant, say tools: ["*"]`)
	}
	return nil
}

func compileCondition(condition string) (cel.Program, error) {
	env, err := newEnvironment()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(condition)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("when: column %d: %s; the variables are arguments, "+
			"caller.{name,roles,tenant,namespace,manager} and tool.{name,kind,source,class}",
			first.Location.Column()+1, strings.TrimSuffix(first.Message, " (in container '')"))
	}
	if kind := ast.OutputType(); kind != cel.BoolType && kind != cel.DynType {
		return nil, fmt.Errorf("when: it gives a %s, and must give true or false", kind)
	}
	return env.Program(ast, cel.CostLimit(maxCost))
}

// newEnvironment declares each field by its dotted name, so that a misspelt one is an error when its rule is
// compiled, and not at a call.
func newEnvironment() (*cel.Env, error) {
	options := []cel.EnvOption{
		cel.Variable("arguments", cel.MapType(cel.StringType, cel.DynType)),
		cel.Variable("caller.roles", cel.ListType(cel.StringType)),
		cel.CrossTypeNumericComparisons(true),
		cel.OptionalTypes(),
		ext.Strings(),
	}
	for name, value := range (Call{}).variables() {
		if _, isText := value.(string); isText {
			options = append(options, cel.Variable(name, cel.StringType))
		}
	}
	return cel.NewEnv(options...)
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

// variables returns what a condition can read. The arguments are parsed only if one does read them.
func (c Call) variables() map[string]any {
	kind, rest, _ := strings.Cut(c.Tool, ":")
	source, _, _ := strings.Cut(rest, ":")
	roles := []string{}
	for _, role := range c.Caller.Roles {
		roles = append(roles, string(role))
	}
	return map[string]any{
		"arguments":        func() any { return valueOf(c.Call) },
		"caller.name":      c.Caller.Name,
		"caller.roles":     roles,
		"caller.tenant":    c.Caller.Tenant,
		"caller.namespace": c.Caller.Namespace,
		"caller.manager":   c.Caller.Manager,
		"tool.name":        c.Tool,
		"tool.kind":        kind,
		"tool.source":      source,
		"tool.class":       string(c.Class),
	}
}

// A Step is how one rule fared.
type Step struct {
	Rule string `json:"rule"`
	// Result is "applies", "does not apply", or "may apply: " and why that cannot be told.
	// An allow rule that applies to a changed tool adds that.
	Result string `json:"result"`
}

const doesNotApply = "does not apply"

// MayApply reports whether the rule applies, or it cannot be told.
func (s Step) MayApply() bool { return s.Result != doesNotApply }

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
		if rule.Then != Allow {
			continue
		}
		if rule.Tools == nil {
			return []string{"*"}
		}
		patterns = append(patterns, rule.Tools...)
	}
	return patterns
}

// Decide applies the first rule that matches. A rule that fails, or that needs a value
// which is not yet known, may or may not apply: the verdict is then as strict as either way.
func (p Policy) Decide(call Call) Verdict {
	var verdict Verdict
	var variables map[string]any // made when the first rule needs them
	for _, rule := range p {
		if rule.filter.Hides(call.Tool) != "" {
			continue
		}
		if variables == nil {
			variables = call.variables()
		}
		resultIfApplies := "applies"
		if rule.Then == Allow && call.Changed {
			rule.Then = Approve
			resultIfApplies = "applies, but the tool has changed since it was pinned"
		}

		applies, err := rule.applies(variables, call.Arguments)
		switch {
		case err != nil:
			doubt := fmt.Sprintf("%.200v", err)
			verdict.addStep(rule.Name, "may apply: "+doubt)
			// With no arguments at all, the question is what the tool is like at best.
			if call.Arguments != nil || rule.Then != Deny {
				verdict.tighten(rule.Rule, doubt)
			}
		case applies:
			verdict.addStep(rule.Name, resultIfApplies)
			verdict.tighten(rule.Rule, "")
			return verdict
		default:
			verdict.addStep(rule.Name, doesNotApply)
		}
	}
	verdict.tighten(defaultRule(call.Class), "")
	return verdict
}

// defaultRule decides a call to which none of the owner's rules applies. It has no name.
func defaultRule(class tool.Class) Rule {
	if class.Gated() {
		return Rule{Then: Approve}
	}
	return Rule{Then: Allow}
}

func (v *Verdict) addStep(rule, result string) {
	v.Steps = append(v.Steps, Step{Rule: rule, Result: result})
}

// tighten makes the verdict at least as strict as a rule. doubt is empty if the rule is known to apply.
func (v *Verdict) tighten(rule Rule, doubt string) {
	isOwners := rule.Name != ""
	if isOwners && rule.Then == Approve {
		need := actions.Need{Rule: rule.Name, Approvers: rule.Approvers, Quorum: cmp.Or(rule.Quorum, 1)}
		v.Needs = append(v.Needs, need)
	}

	isStricter := rule.Then.strictness() > v.Effect.strictness()
	removesDoubt := isOwners && rule.Then == v.Effect && doubt == ""
	if isStricter || removesDoubt {
		v.Effect = rule.Then
		v.Rule = rule.Name
		v.Message = rule.Message
		v.Doubt = doubt
	}
	if v.Effect == Deny {
		v.Needs = nil
	}
}

// applies evaluates the rule's condition. An error says that it cannot be told whether the rule applies.
func (c Compiled) applies(variables map[string]any, arguments []byte) (bool, error) {
	if c.program == nil {
		return true, nil
	}
	if err := c.spelling.check(arguments); err != nil {
		return false, err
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
