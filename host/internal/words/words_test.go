package words

import (
	"slices"
	"testing"
)

func TestWhatAQueryFinds(t *testing.T) {
	record := Set{}
	record.Add("mcp:shop:refund_order", "Émile", "approved")
	record.AddJSON(`{"orderId":5047,"invoice":"INV2210","note":"one\ntwo \u00c5ngstr\u00f6m 退款","sum":"9f3a77c1b2","cut":"sho`)
	for query, want := range map[string]bool{
		"Who approved the refund of order 5047, and when?": true,
		"REFUNDS": true, "emile": true, "ÉMILE": true, "order_id": true, "orderId": true, "2210": true,
		"inv2210": true, "two": true, "ångström": true, "退款": true, "9f3a77c1b2": true, "mcp:shop:refund_order": true,
		"504": false, "50470": false, "ntwo": false, "77": false, "refund 5048": false, "who": false,
		"show me all Émile's refunds": true, "a.two": false,
	} {
		terms := OfQuery(query)
		lacks := slices.ContainsFunc(terms, func(term string) bool { return !record[term] })
		if found := terms != nil && !lacks; found != want {
			t.Errorf("%q, as %q, is found: %v", query, terms, found)
		}
	}
}
