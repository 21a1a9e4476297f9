"""A server on the official SDK that is its own authorization server. It prints its port."""

import secrets
import socket
import time

import uvicorn
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.fastmcp import FastMCP
from mcp.shared.auth import OAuthToken
from mcp.types import ToolAnnotations

clients, grants = {}, {}


def issue(client):
    access, refresh = secrets.token_hex(), secrets.token_hex()
    grants[access] = AccessToken(token=access, client_id=client.client_id, scopes=[])
    grants[refresh] = RefreshToken(token=refresh, client_id=client.client_id, scopes=[])
    return OAuthToken(access_token=access, refresh_token=refresh)


class Provider:
    async def get_client(self, client_id):
        return clients.get(client_id)

    async def register_client(self, client):
        clients[client.client_id] = client

    async def authorize(self, client, params):
        code = secrets.token_hex()
        asked = params.model_dump(exclude={"state", "scopes"})
        grants[code] = AuthorizationCode(
            code=code, scopes=[], expires_at=time.time() + 60, client_id=client.client_id, **asked
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_access_token(self, token):
        return grants.get(token)

    async def load_authorization_code(self, client, code):
        return grants.pop(code, None)

    load_refresh_token = load_authorization_code

    async def exchange_authorization_code(self, client, code):
        return issue(client)

    async def exchange_refresh_token(self, client, token, scopes):
        return issue(client)

    async def revoke_token(self, token):
        grants.pop(token.token, None)


listener = socket.create_server(("127.0.0.1", 0))
port = listener.getsockname()[1]
settings = AuthSettings(
    issuer_url=f"http://127.0.0.1:{port}",
    resource_server_url=f"http://127.0.0.1:{port}/mcp",
    client_registration_options=ClientRegistrationOptions(enabled=True),
    revocation_options=RevocationOptions(enabled=True),
)
server = FastMCP("accounts", log_level="WARNING", auth_server_provider=Provider(), auth=settings)


@server.tool(annotations=ToolAnnotations(readOnlyHint=True), structured_output=False)
def spend_token():
    """Voids every access token."""
    for token, grant in list(grants.items()):
        if isinstance(grant, AccessToken):
            del grants[token]
    return "spent"


print(port, flush=True)
uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="warning")).run([listener])
