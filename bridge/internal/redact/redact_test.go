package redact

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"
)

func TestJSON(t *testing.T) {
	r := New([]string{`p@ss/"word`, "12345678", "tiny"})
	secret := marker("secret")
	for text, want := range map[string]string{
		`{"a": 9007199254740993, "b": "tiny"}`:        `{"a": 9007199254740993, "b": "tiny"}`,
		`{"a": "x p@ss/\"word y"}`:                    `{"a": "x ` + secret + ` y"}`,
		`["\u0070@ss\/\"word", 1.0]`:                  `["` + secret + `", 1.0]`,
		`{"12345678": 12345678}`:                      `{"` + secret + `": "` + secret + `"}`,
		`"?key=p%40ss%2F%22word"`:                     `"?key=` + secret + `"`,
		`"postgres://app:hunter2@db/x"`:               `"postgres://app:` + marker("password") + `@db/x"`,
		`"AKIA` + strings.Repeat("A", 16) + `"`:       `"` + marker("aws-key") + `"`,
		`"task-` + strings.Repeat("a", 40) + `"`:      `"task-` + strings.Repeat("a", 40) + `"`,
		`"-----BEGIN RSA PRIVATE` + ` KEY-----\nabc"`: `"` + marker("private-key") + `"`,
	} {
		if got := r.JSON([]byte(text)); string(got) != want || !json.Valid(got) {
			t.Errorf("%s gives %s", text, got)
		}
	}
}

func TestAMarkerIsRecognisedInItsUsualDisguises(t *testing.T) {
	m := marker("secret")
	texts := []string{m, strings.ToLower(m), strings.Replace(m, "R", `\u0052`, 1)}
	for _, lead := range []string{"", "a", "ab"} {
		texts = append(texts, base64.StdEncoding.EncodeToString([]byte(lead+m)))
	}
	for _, text := range texts {
		if !Marked([]byte(`{"a":"` + text + `"}`)) {
			t.Errorf("%s passes", text)
		}
	}
	if Marked([]byte(`{"a":"[REDACTED]"}`)) {
		t.Error("ordinary text is refused")
	}
}
