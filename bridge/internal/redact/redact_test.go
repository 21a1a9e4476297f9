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
	texts = append(texts, "[Redacted-By-Drawbridge:Secret]", m[:17], m[10:], m[:5]+`\n`+m[5:])
	for _, separator := range []string{"_", " ", "", "–", "%2D", "&#45;", `\\-`, `-\n  `} {
		texts = append(texts, strings.ReplaceAll(m, "-", separator))
	}
	for _, lead := range []string{"", "a", "ab"} {
		texts = append(texts, base64.StdEncoding.EncodeToString([]byte(lead+m)))
		texts = append(texts, base64.StdEncoding.EncodeToString([]byte(lead+strings.ToLower(m))))
	}
	for _, text := range texts {
		if !Marked([]byte(`{"a":"` + text + `"}`)) {
			t.Errorf("%s passes", text)
		}
	}
	for _, text := range []string{"[REDACTED]", "[REDACTED-BY-LEGAL]", "The key was redacted by Drawbridge."} {
		if Marked([]byte(`{"a":"` + text + `"}`)) {
			t.Errorf("%s is refused", text)
		}
	}
	for _, rule := range shapes {
		if spaced := strings.ReplaceAll(rule.replacement, "-", " "); !Marked([]byte(spaced)) {
			t.Errorf("%s passes", spaced)
		}
	}
}

func TestAStandInIsNotRedacted(t *testing.T) {
	r := New(nil)
	inURL := func(password string) string { return "postgres://app:" + password + "@db/x" }
	keyStart := "-----BEGIN PRIVATE" + " KEY-----"
	for _, text := range []string{
		"Bearer YOUR_TOKEN_GOES_HERE_PLEASE", "Send Bearer your-personal-access-token.",
		"ghp_" + strings.Repeat("x", 36), "xoxb" + "-your-bot-token", "AKIA" + "IOSFODNN7" + "EXAMPLE",
		inURL("password"), inURL("<password>"), inURL("${DB_PASSWORD}"), inURL("{password}"), inURL("****"),
		keyStart + "\n...\n-----END PRIVATE KEY-----", "A key starts with " + keyStart + ", and is long.",
	} {
		if got := r.Text(text); got != text {
			t.Errorf("%s gives %s", text, got)
		}
	}
	for _, text := range []string{
		"Bearer " + strings.Repeat("a1B2", 6), "Bearer your_" + strings.Repeat("a1B2", 6),
		inURL("password1"), inURL("$ecret"), inURL("correct-horse-battery"), inURL("${P:-hunter2}"),
		keyStart + "\n" + strings.Repeat("a1B2", 16),
	} {
		if got := r.Text(text); Count([]byte(got)) != 1 {
			t.Errorf("%s gives %s", text, got)
		}
	}
}
