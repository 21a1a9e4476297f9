package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

const (
	// maxMargin is how long before its end a token is given up, so that it does not expire on its way.
	maxMargin = 30 * time.Second
	maxToken  = 32 << 10

	accessTokenType = "urn:ietf:params:oauth:token-type:access_token"
)

// ErrEnded matches an error which says that a refresh token, or a caller's JWT, will never give another token.
var ErrEnded = errors.New("the grant has ended")

type endedError struct{ error }

func (endedError) Is(target error) bool { return target == ErrEnded }

// A Grant is the tokens of one sign-in, and the client that they belong to.
type Grant struct {
	Client  Client `json:"client"`
	Access  string `json:"access"`
	Refresh string `json:"refresh,omitempty"`
	// RenewAt is shortly before Access expires, or zero if that is not known.
	RenewAt time.Time `json:"renew_at,omitzero"`
	// Scopes are those that were asked for.
	Scopes []string `json:"scopes,omitempty"`
}

// IsFresh reports whether the access token can still be sent.
func (g Grant) IsFresh() bool {
	return g.Access != "" && (g.RenewAt.IsZero() || time.Now().Before(g.RenewAt))
}

// Renew uses a grant's refresh token, in one request. The token may be void afterwards.
func (s Server) Renew(ctx context.Context, old Grant) (Grant, error) {
	if old.Refresh == "" {
		return Grant{}, endedError{errors.New("its token has expired or been revoked")}
	}
	renewed, _, err := s.fetch(ctx, old.Client, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {old.Refresh}})
	renewed.Refresh = cmp.Or(renewed.Refresh, old.Refresh)
	renewed.Scopes = old.Scopes
	return renewed, err
}

// Exchange trades a caller's JWT for a token of the server's, as in RFC 8693.
func (s Server) Exchange(ctx context.Context, jwt string) (Grant, error) {
	client := Client{ID: s.Settings.ClientID, TokenURL: s.Settings.TokenURL, Resource: s.Settings.Resource}
	client.SendsBasic = s.Settings.ClientSecret != ""
	if client.Resource == "" && s.Settings.Audience == "" {
		client.Resource = s.canonical().String()
	}
	params := url.Values{
		"grant_type":           {oauthex.GrantTypeTokenExchange},
		"subject_token":        {jwt},
		"subject_token_type":   {accessTokenType},
		"requested_token_type": {accessTokenType},
	}
	if len(s.Settings.Scopes) > 0 {
		params.Set("scope", strings.Join(s.Settings.Scopes, " "))
	}
	grant, _, err := s.fetch(ctx, client, params)
	return grant, err
}

// fetch makes one request to a token endpoint. Of x/oauth2's ways to do that, only the one for client credentials can
// send a resource with every kind of grant. Its style is always set, or it would try both and use a token twice.
func (s Server) fetch(ctx context.Context, client Client, params url.Values) (Grant, *oauth2.Token, error) {
	maps.Copy(params, s.targetOf(client))
	config := clientcredentials.Config{
		ClientID:       client.ID,
		ClientSecret:   s.secretOf(client),
		TokenURL:       client.TokenURL,
		EndpointParams: params,
		AuthStyle:      oauth2.AuthStyleInParams,
	}
	if client.SendsBasic {
		config.AuthStyle = oauth2.AuthStyleInHeader
	}
	token, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, s.http()))
	if err != nil {
		return Grant{}, nil, s.explain(err, client, params)
	}
	if !httpguts.ValidHeaderFieldValue(token.AccessToken) || len(token.AccessToken)+len(token.RefreshToken) > maxToken {
		return Grant{}, nil, errors.New("its authorization server gave a token that cannot be sent")
	}

	grant := Grant{Client: client, Access: token.AccessToken, Refresh: token.RefreshToken}
	if !token.Expiry.IsZero() {
		grant.RenewAt = token.Expiry.Add(-min(maxMargin, time.Until(token.Expiry)/4))
	}
	return grant, token, nil
}

// explain words a token endpoint's refusal, without any secret that the request had.
func (s Server) explain(err error, client Client, params url.Values) error {
	refusal, isRefusal := errors.AsType[*oauth2.RetrieveError](err)
	if !isRefusal {
		return fmt.Errorf("its authorization server gave no token: %.500s", err.Error())
	}
	status, code := refusal.Response.StatusCode, refusal.ErrorCode
	why := strings.TrimSuffix(cmp.Or(code, fmt.Sprint("HTTP ", status))+": "+refusal.ErrorDescription, ": ")
	for _, secret := range []string{s.secretOf(client), params.Get("refresh_token"), params.Get("subject_token")} {
		if secret != "" {
			why = strings.ReplaceAll(why, secret, "…")
		}
	}
	err = fmt.Errorf("its authorization server refused a token: %.300q", why)

	isOverloaded := status >= http.StatusInternalServerError || status == http.StatusTooManyRequests
	isRefused := code != "" || status == http.StatusBadRequest || status == http.StatusUnauthorized
	mayPass := isOverloaded || !isRefused || code == "server_error" || code == "temporarily_unavailable"
	mayBeClients := code == "invalid_client" || code == "" && status == http.StatusUnauthorized
	isOwnersFault := mayBeClients && s.isConfigured(client) // a wrong secret must not sign everyone out
	if mayPass || isOwnersFault {
		return err
	}
	return endedError{err}
}

// Revoke has the authorization server end a grant's tokens.
func (s Server) Revoke(ctx context.Context, grant Grant) error {
	if grant.Client.RevocationURL == "" {
		return errors.New("its authorization server offers no way to revoke them")
	}
	var errs []error
	for _, one := range [][2]string{{"refresh_token", grant.Refresh}, {"access_token", grant.Access}} {
		if one[1] != "" {
			errs = append(errs, s.revoke(ctx, grant.Client, url.Values{"token_type_hint": {one[0]}, "token": {one[1]}}))
		}
	}
	// The first stands for the grant. Many servers cannot revoke an access token that is a JWT.
	return cmp.Or(errs[:min(len(errs), 1)]...)
}

func (s Server) revoke(ctx context.Context, client Client, form url.Values) error {
	response, err := s.post(ctx, client, client.RevocationURL, form)
	if err != nil {
		return fmt.Errorf("its authorization server could not be reached: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("its authorization server answered HTTP %d", response.StatusCode)
	}
	return nil
}

// post sends a form in the client's name.
func (s Server) post(ctx context.Context, client Client, address string, form url.Values) (*http.Response, error) {
	secret := s.secretOf(client)
	if !client.SendsBasic {
		form.Set("client_id", client.ID)
	}
	if !client.SendsBasic && secret != "" {
		form.Set("client_secret", secret)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if client.SendsBasic {
		request.SetBasicAuth(url.QueryEscape(client.ID), url.QueryEscape(secret))
	}
	return s.http().Do(request)
}
