package web

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// TLS names the PEM files of a private certificate authority, and of a client certificate. Either may be absent.
type TLS struct {
	// CA has the authorities that are trusted besides the system's.
	CA   string `yaml:"ca,omitempty"`
	Cert string `yaml:"cert,omitempty"`
	Key  string `yaml:"key,omitempty"`
	// Authorities is the content of CA, once [TLS.Load] has read it.
	Authorities []byte `yaml:"-"`
}

// Load reads the authorities, and checks that the client certificate can be used.
func (t *TLS) Load() (err error) {
	if t.CA != "" {
		if t.Authorities, err = readPEM(t.CA); err != nil {
			return err
		}
		if !x509.NewCertPool().AppendCertsFromPEM(t.Authorities) {
			return fmt.Errorf("%s holds no certificate in PEM form", t.CA)
		}
	}
	if t.Cert != "" {
		_, err = t.certificate(nil)
	}
	return err
}

// certificate reads the files at each handshake, so that a renewed certificate needs no reload.
func (t *TLS) certificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	cert, err := readPEM(t.Cert)
	if err != nil {
		return nil, err
	}
	key, err := readPEM(t.Key)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("cert and key must be a pair in PEM form, with no passphrase: %w", err)
	}
	return &pair, nil
}

func readPEM(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}

// config is for a TLS that has been loaded.
func (t *TLS) config() *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if t.Authorities != nil {
		roots, err := x509.SystemCertPool()
		if err != nil { // the system has none
			roots = x509.NewCertPool()
		}
		roots.AppendCertsFromPEM(t.Authorities)
		config.RootCAs = roots
	}
	if t.Cert != "" {
		config.GetClientCertificate = t.certificate
	}
	return config
}

// explainDistrust says how a server can be trusted, if that is what an error is about.
func explainDistrust(err error) error {
	if _, isUnknown := errors.AsType[x509.UnknownAuthorityError](err); isUnknown {
		return fmt.Errorf("%w; if that authority is a private one, the owner must name its file in tls.ca", err)
	}
	return err
}
