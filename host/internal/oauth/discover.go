package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/drawbridge/drawbridge/bridge/web"
)

const maxDocument = 1 << 20

// A discovery is what has been found out about signing in to a server.
type discovery struct {
	*oauthex.AuthServerMeta
	resource string
	// scopes are those that the server asks for at first.
	scopes []string
}

// discover finds a server's authorization server. known is the challenge of an earlier call, or nil: some servers
// refuse only certain calls.
func (s Server) discover(ctx context.Context, known *web.Challenge) (d discovery, err error) {
	d.resource = s.Settings.Resource
	if s.Settings.AuthorizationURL != "" {
		d.AuthServerMeta = &oauthex.AuthServerMeta{
			Issuer:                s.Settings.Issuer,
			AuthorizationEndpoint: s.Settings.AuthorizationURL,
			TokenEndpoint:         s.Settings.TokenURL,
			// A server that publishes nothing is likeliest to take the secret in the form.
			TokenEndpointAuthMethodsSupported: []string{secretInForm},
		}
		return d, nil
	}

	probed, err := s.probe(ctx)
	if err != nil {
		return d, fmt.Errorf("it could not be reached: %w", err)
	}
	asked := cmp.Or(probed, known)
	challenge := cmp.Or(asked, &web.Challenge{})
	metadata, err := s.resourceMetadata(ctx, challenge.Metadata)
	if err != nil {
		return d, err
	}

	d.resource = cmp.Or(d.resource, metadata.Resource)
	if s.Protocol != PlainHTTP {
		d.resource = cmp.Or(d.resource, s.canonical().String())
	}
	d.scopes = challenge.Scopes
	if len(d.scopes) == 0 {
		d.scopes = metadata.ScopesSupported
	}
	d.AuthServerMeta, err = s.authorizationServer(ctx, metadata.AuthorizationServers, asked != nil)
	return d, err
}

// canonical returns the server's URL with only what identifies it.
func (s Server) canonical() *url.URL {
	address, _ := url.Parse(s.URL) // the config has checked it
	return &url.URL{Scheme: address.Scheme, Host: strings.ToLower(address.Host), Path: address.Path}
}

// probe makes a request that has no effect, with no token. It returns nil unless that is refused with a 401.
func (s Server) probe(ctx context.Context) (*web.Challenge, error) {
	method, body := http.MethodGet, ""
	if s.Protocol == StreamableHTTP {
		method, body = http.MethodPost, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	}
	request, err := http.NewRequestWithContext(ctx, method, s.URL, strings.NewReader(body))
	if err != nil {
		return nil, errors.New("its URL is not valid")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	response, err := s.Client.Do(request, false)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusUnauthorized {
		return nil, nil
	}
	challenge, _ := web.ChallengeIn(response) // an older server gives none
	return &challenge, nil
}

// resourceMetadata returns what the server says of itself, which is zero if it says nothing. named is where its
// challenge says that is, or "".
func (s Server) resourceMetadata(ctx context.Context, named string) (oauthex.ProtectedResourceMetadata, error) {
	own := s.canonical()
	wellKnown := own.Scheme + "://" + own.Host + "/.well-known/oauth-protected-resource"
	addresses := []string{named, wellKnown + strings.TrimSuffix(own.EscapedPath(), "/"), wellKnown}

	var metadata oauthex.ProtectedResourceMetadata
	for _, address := range slices.Compact(addresses) {
		if address == "" {
			continue
		}
		found, err := s.getJSON(ctx, address, &metadata)
		switch {
		case err != nil:
			return metadata, fmt.Errorf("its metadata could not be read: %w", err)
		case found && !covers(metadata.Resource, own):
			// A token for that resource would be handed to this server.
			return metadata, fmt.Errorf("its metadata is that of %.200q, which is another server", metadata.Resource)
		case found:
			return metadata, nil
		}
	}
	return oauthex.ProtectedResourceMetadata{}, nil
}

// covers reports whether a resource's identifier is a server's URL, or a path above it. go-sdk wants the two to be
// equal, and many servers give only their origin.
func covers(resource string, server *url.URL) bool {
	named, err := url.Parse(resource)
	if err != nil || named.Scheme != server.Scheme || !strings.EqualFold(named.Host, server.Host) {
		return false
	}
	return strings.HasPrefix(server.Path+"/", strings.TrimSuffix(named.Path, "/")+"/")
}

// getJSON reports whether an address has a JSON document. A site may answer any path with a page.
func (s Server) getJSON(ctx context.Context, address string, into any) (found bool, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return false, fmt.Errorf("%.200q is no URL", address)
	}
	request.Header.Set("Accept", "application/json")
	response, err := s.http().Do(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusInternalServerError {
		return false, fmt.Errorf("%.200s answered HTTP %d", address, response.StatusCode)
	}
	isOK := response.StatusCode == http.StatusOK
	return isOK && json.NewDecoder(io.LimitReader(response.Body, maxDocument)).Decode(into) == nil, nil
}

// authorizationServer returns the metadata of the owner's issuer, or else of the first that the server names.
// wasChallenged says that the server has asked for a token.
func (s Server) authorizationServer(
	ctx context.Context, named []string, wasChallenged bool,
) (*oauthex.AuthServerMeta, error) {
	own := s.canonical()
	origin := own.Scheme + "://" + own.Host // where revision 2025-03-26 has the authorization server
	issuer := cmp.Or(s.Settings.Issuer, cmp.Or(named...), origin)
	if s.Settings.ClientSecret != "" && s.Settings.Issuer == "" {
		return nil, fmt.Errorf("it names the authorization server %.200q. The client's secret goes only where the owner "+
			"says, so if the client is registered there, the owner must put that in %s.oauth.issuer", issuer, s.Key)
	}

	isNamed := len(named) > 0 || s.Settings.Issuer != ""
	metadata, err := s.metadataOf(ctx, strings.TrimSuffix(issuer, "/"), isNamed)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the metadata of its authorization server %.200q cannot be used: %.500s", issuer, err.Error())
	case metadata != nil:
		return metadata, nil
	case isNamed:
		return nil, fmt.Errorf("its authorization server %.200q publishes no metadata; the owner can set "+
			"authorization_url, token_url and client_id in %s.oauth", issuer, s.Key)
	case !wasChallenged:
		return nil, errors.New("it asks for no sign-in, and names no authorization server")
	}
	return &oauthex.AuthServerMeta{
		Issuer:                origin,
		AuthorizationEndpoint: origin + "/authorize",
		TokenEndpoint:         origin + "/token",
		RegistrationEndpoint:  origin + "/register",
	}, nil
}

// metadataOf returns nil if an issuer publishes none. One that nobody has named is only the server's own origin, whose
// metadata may be that of an issuer which it stands in front of.
func (s Server) metadataOf(ctx context.Context, issuer string, isNamed bool) (*oauthex.AuthServerMeta, error) {
	if !isNamed {
		address := issuer + "/.well-known/oauth-authorization-server"
		var claimed struct{ Issuer string }
		if found, _ := s.getJSON(ctx, address, &claimed); found { // an error comes again below
			return oauthex.GetAuthServerMeta(ctx, address, claimed.Issuer, s.http())
		}
	}
	return auth.GetAuthServerMetadata(ctx, issuer, s.http())
}
