package accounts

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/drawbridge/drawbridge/host/internal/oauth"
	"github.com/drawbridge/drawbridge/host/internal/store"
)

func TestAStoredSignInKeepsOpening(t *testing.T) {
	keyFile := filepath.Join(t.TempDir(), "key")
	zeros := "AGE-SECRET-KEY-1" + strings.Repeat("Q", 52) + "8H00W3\n" // since it guards nothing
	if err := os.WriteFile(keyFile, []byte(zeros), 0o600); err != nil {
		t.Fatal(err)
	}
	k := &Keeper{KeyFile: func() string { return keyFile }}
	signIn := store.SignIn{Holder: store.Holder{Server: "crm", Tenant: "acme", Identity: "agent"}, Binding: "b", Account: "a"}
	want := oauth.Grant{
		Client: oauth.Client{
			ID: "id", Secret: "secret", SendsBasic: true, Issuer: "https://login.example", TokenURL: "https://login.example/token",
			RevocationURL: "https://login.example/revoke", IntrospectionURL: "https://login.example/ask", Resource: "https://crm.example",
		},
		Access: "access", Refresh: "refresh", RenewAt: time.Unix(1800000000, 0).UTC(), Scopes: []string{"read"},
	}
	sealed, err := os.ReadFile("../../../testdata/formats/sign-in-1.age")
	if err != nil {
		t.Fatal(err)
	}
	var got oauth.Grant
	err = k.open(grantName(signIn), sealed, &got)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(err, diff)
	}

	signIn.Identity = "another"
	if k.open(grantName(signIn), sealed, &got) == nil {
		t.Error("one identity's tokens open as another's")
	}
}
