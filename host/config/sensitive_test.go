package config

import (
	"slices"
	"strings"
	"testing"
)

func TestWhichSettingsAreSecrets(t *testing.T) {
	generated := strings.Repeat("a1B2", 10)
	for _, tt := range []struct {
		name, value string
		want        bool
	}{
		{"MAX_TOKENS", "100000", false},
		{"maxTokens", "100000", false},
		{"TOKEN_BUDGET", "250_000", false},
		{"TOKENIZER", "cl100k_base", false},
		{"TOKEN_URL", "https://login.example.com/token", false},
		{"PASSWORD_FILE", "keys/database", false},
		{"JIRA_PROJECT_KEY", "SUPPORT", false},
		{"USE_AUTH", "disabled", false},
		{"APP_CREDENTIALS", "/etc/app/account.json", false},
		{"REGION", "eu-west-1", false},
		{"ACCOUNT_ID", generated, false},
		{"API_TOKEN", "open-sesame", true},
		{"privateKey", "open-sesame", true},
		{"DB_PASSWORD", "100000", true},
		{"DB_PASSWORD", "/open-sesame", true},
		{"API_TOKEN", "/" + generated[:31], true},
		{"SSH_KEY", "/home/app/.ssh/id", false},
		{"API_TOKENS", "open-sesame", true},
		{"SECRET_ACCESS_KEY", "/" + generated, true},
		{"WEBHOOK_URL", "https://hooks.example.com/" + generated, true},
		{"DSN", "Server=db;Password=open-sesame", true},
	} {
		t.Setenv(tt.name, tt.value)
		env := map[string]string{tt.name: "${" + tt.name + "}"}
		c := Config{Servers: map[string]Server{"a": {Command: "x", Env: env}}}
		r, err := c.Resolve(nil)
		if got := slices.Contains(r.Secrets, tt.value); err != nil || got != tt.want {
			t.Errorf("%s=%s is a secret: %v, %v", tt.name, tt.value, got, err)
		}
	}
}
