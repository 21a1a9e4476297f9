package shape

import (
	"strings"
	"testing"
)

func TestShapesHoldNoValues(t *testing.T) {
	for _, tt := range []struct {
		results []string
		want    string
	}{
		{[]string{`"text"`, `null`}, `str | None`},
		{[]string{`{"a":1,"sha256":"x","list":[]}`, `{"a":1.5,"list":[true]}`}, `{"a": float | int, "list": [bool], "sha256"?: str}`},
		{[]string{`{"user@example.com":1,"2030-01-31":2,"U024BE7LH":3,"AAPL":4,"a name":5}`}, `{str: int}`},
		{[]string{`{"total":1.5,"order-1041":{"id":1}}`}, `{"total": float, str: {"id": int}}`},
		{[]string{`{"design":{"size":1},"support":{"size":2}}`}, `{str: {"size": int}}`},
		{[]string{`{"apples":1}`, `{"pears":2}`, `{"plums":3}`}, `{str: int}`},
		{[]string{`{"SKU":"a","name":"b","email":"c"}`, `{"SKU":"d","name":"e","email":"f"}`}, `{"email": str, "name": str, str: str}`},
		{[]string{`{"asked":1}`}, `{str: int}`},
		{[]string{`["cut`}, `[str]`},
		{[]string{`{"name":1}`}, `{"name": int}`},
		{[]string{strings.Repeat("[", 5000) + strings.Repeat("]", 5000)}, `[[[[[[list]]]]]]`},
	} {
		var s *Shape
		for _, result := range tt.results {
			s = Merge(s, Of([]byte(result), []byte(`{"name":["asked"]}`)))
		}
		if s.String() != tt.want {
			t.Errorf("%.80s: %s", tt.results, s)
		}
	}
}
