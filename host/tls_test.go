package host_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/drawbridge/drawbridge/host"
	"github.com/drawbridge/drawbridge/host/config"
)

func pemOf(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// clientCertificate returns a new certificate and its key as PEM, and makes a pool trust it.
func (f *fixture) clientCertificate(name string, trusted *x509.CertPool) (cert, key string) {
	public, private, err := ed25519.GenerateKey(nil)
	f.check(err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour)}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	f.check(err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	f.check(err)
	cert = pemOf("CERTIFICATE", certDER)
	trusted.AppendCertsFromPEM([]byte(cert))
	return cert, pemOf("PRIVATE KEY", keyDER)
}

func TestAPrivateAuthorityAndAClientCertificate(t *testing.T) {
	f := start(t, "")
	clients := x509.NewCertPool()
	cert, key := f.clientCertificate("first", clients)
	renewedCert, renewedKey := f.clientCertificate("renewed", clients)

	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/who" {
			f.server.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Connection", "close")
		fmt.Fprint(w, r.TLS.PeerCertificates[0].Subject.CommonName)
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: clients}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})

	authority := pemOf("CERTIFICATE", server.Certificate().Raw)
	f.write("ca.pem", "\ufeff"+strings.ReplaceAll(authority, "\n", "\r\n"))
	f.write("client.pem", cert)
	f.write("client.key", key)
	f.write("both.pem", cert+key)
	f.restart(strings.ReplaceAll(`  inner: {url: URL, trust_annotations: true, allow_addresses: *lo, tls: {ca: ca.pem, cert: both.pem}}
  distrusted: {url: URL, trust_annotations: true, allow_addresses: *lo}
  anonymous: {url: URL, trust_annotations: true, allow_addresses: *lo, tls: {ca: ca.pem}}
http:
  api:
    allow_addresses: *lo
    tls: {ca: ca.pem, cert: client.pem, key: client.key}
    tools: {who: {url: URL/who, description: Say who asks., class: read_only}}
workspaces: {here: {path: .}}`, "URL", server.URL))

	f.approve(f.run(`call_tool("mcp:inner:send", {"to": "a"})`, host.AwaitingApproval), host.Completed)
	equal(t, len(f.server.Writes()), 1)
	contains(t, f.run(`call_tool("mcp:distrusted:echo")`, host.Failed).Error.Message, "tls.ca")
	contains(t, f.run(`call_tool("mcp:anonymous:echo")`, host.Failed).Error.Message, "could not be reached")

	const asking = `print(call_tool("http:api:who"))`
	equal(t, f.run(asking, host.Completed).Stdout, "first\n")
	f.write("client.pem", renewedCert)
	f.write("client.key", renewedKey)
	equal(t, f.run(asking, host.Completed).Stdout, "renewed\n")

	f.run(`call_tool("workspace:here:read", {"path": "client.pem"})`, host.Completed)
	for _, name := range []string{"client.key", "both.pem"} {
		f.run(fmt.Sprintf(`call_tool("workspace:here:read", {"path": %q})`, name), host.Failed)
	}
	f.check(f.host.Close())

	for files, want := range map[string]string{
		"ca: absent.pem":                  "absent.pem",
		"ca: client.key":                  "holds no certificate in PEM form",
		"cert: client.pem":                "must be a pair",
		"cert: ca.pem, key: client.key":   "must be a pair",
		fmt.Sprintf("cert: %q", cert+key): "must be the path of a file",
	} {
		cfg, err := config.Load(f.configure("    tls: {" + files + "}"))
		f.check(err)
		resolved, err := cfg.Resolve(nil)
		message := fmt.Sprint(resolved.Missing["servers.m"], err)
		contains(t, message, "servers.m.tls", want)
		if strings.Contains(message, "BEGIN") {
			t.Errorf("a key is quoted: %s", message)
		}
	}
}
