package policy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drawbridge/drawbridge/actions"
	"github.com/drawbridge/drawbridge/bridge/tool"
)

func TestTheFirstRuleDecidesAndDoubtIsStrict(t *testing.T) {
	var policy Policy
	for _, rule := range []Rule{
		{Name: "sandbox", When: `caller.namespace == "test" && tool.source == "pay"`, Then: Deny},
		{Name: "blocked", Tools: []string{"*:refund"}, When: `arguments.?to.orValue("") == "thief"`, Then: Deny},
		{Name: "small", Tools: []string{"mcp:pay:refund"}, When: "arguments.amount < 50", Then: Allow},
		{Name: "large", Tools: []string{"mcp:pay:refund"}, When: "arguments.amount > 5000", Then: Approve, Quorum: 2},
		{Name: "salaries", When: `tool.class == "read_only" && !("admin" in caller.roles) && arguments.table.startsWith("hr.")`, Then: Approve},
	} {
		compiled, err := Compile(rule)
		if err != nil {
			t.Fatal(err)
		}
		policy = append(policy, compiled)
	}
	expect := func(want string, call Call) {
		t.Helper()
		v := policy.Decide(call)
		got := fmt.Sprint(v.Effect, " ", v.Rule)
		for _, need := range v.Needs {
			got += fmt.Sprint(" ×", need.Quorum)
		}
		if strings.TrimSpace(got) != want {
			t.Errorf("%s %s: %s, want %s\n%+v", call.Tool, call.Arguments, got, want, v.Steps)
		}
	}
	refund := func(arguments string, unknown ...string) Call {
		call := Call{Class: tool.ControlledWrite, Call: actions.Call{Tool: "mcp:pay:refund", Arguments: []byte(arguments)}}
		for _, at := range unknown {
			call.References = append(call.References, actions.Reference{At: at, Whole: true, Parts: []actions.Part{{Row: 1}}})
		}
		return call
	}
	read := func(arguments string) Call {
		return Call{Class: tool.ReadOnly, Call: actions.Call{Tool: "mcp:db:read", Arguments: []byte(arguments)}}
	}
	expect("allow small", refund(`{"amount": 49}`))
	expect("allow small", refund(`{"amount": 49.99}`))
	expect("allow small", refund(`{"amount": 5, "order": null}`, "/order"))
	expect("approve", refund(`{"amount": 50}`))
	expect("approve large ×2", refund(`{"amount": 5000.01}`))
	expect("deny blocked", refund(`{"amount": 1, "to": "thief"}`))
	for _, doubtful := range []Call{refund(`{}`), refund(`{"amount": "1"}`), refund(`{"amount": null}`, "/amount"), refund(`{"amount": 1e300}`)} {
		expect("approve large ×2", doubtful)
	}
	expect("deny blocked", refund(`{"amount": 1, "to": null}`, "/to"))
	expect("approve large ×2", refund(`{"amount": 1, "AMOUNT": 9000}`))
	expect("deny blocked", refund(`{"amount": 1, "nested": [{"To": "thief"}]}`))
	expect("allow small", refund(`{"amount": 1, "Name": "To", "OrValue": 1}`))
	expect("approve large ×2", Call{Class: tool.ControlledWrite, Call: actions.Call{Tool: "mcp:pay:refund"}})
	expect("allow", read(`{"table": "orders"}`))
	expect("approve salaries ×1", read(`{"table": "hr.pay"}`))
	expect("approve salaries ×1", read(`{}`))
	inTest := refund(`{"amount": 1}`)
	inTest.Caller.Namespace = "test"
	expect("deny sandbox", inTest)
}

func TestFaultyRulesAreRefused(t *testing.T) {
	for want, rule := range map[string]Rule{
		"undeclared reference": {Name: "a", Then: Deny, When: `caller.tenent == "a"`},
		"true or false":        {Name: "a", Then: Deny, When: `caller.name`},
		"column 18":            {Name: "a", Then: Deny, When: `arguments.amount = 5`},
		"allow every call":     {Name: "a", Then: Allow},
		"fewer approvers":      {Name: "a", Then: Approve, Quorum: 2, Approvers: []string{"x", "x"}},
		"go with":              {Name: "a", Then: Allow, Quorum: 2},
	} {
		if _, err := Compile(rule); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v", rule, err)
		}
	}
}
