// A notes server on the official SDK, with oidc-provider as its authorization server. Each person has their own notes.
// It prints the server's URL and ends with stdin. Access tokens are opaque, and a refresh token that is used twice
// revokes its grant. Tests steer it by POST /control/NAME.
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { InvalidTokenError } from "@modelcontextprotocol/sdk/server/auth/errors.js";
import { requireBearerAuth } from "@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import express from "express";
import Provider from "oidc-provider";
import { z } from "zod";

async function listen() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  return [server, `http://127.0.0.1:${server.address().port}`];
}
const [authorization, issuer] = await listen();
const [protectedServer, origin] = await listen();
const resource = `${origin}/mcp`;

const provider = new Provider(issuer, {
  jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
  scopes: ["openid", "offline_access", "notes"],
  claims: { openid: ["sub"], email: ["email"] },
  findAccount: (_, id) => ({ accountId: id, claims: () => ({ sub: id, email: `${id}@notes.example` }) }),
  rotateRefreshToken: true,
  features: {
    registration: { enabled: true },
    revocation: { enabled: true },
    resourceIndicators: { getResourceServerInfo: (_, audience) => ({ scope: "notes", audience }) },
  },
});
const counts = { refreshes: 0, refused: 0, revoked: 0 };
const accessTokens = [];
const refreshTokens = [];
provider.on("access_token.saved", (token) => accessTokens.push(token));
provider.on("refresh_token.saved", (token) => refreshTokens.push(token));
provider.on("grant.error", () => counts.refused++);
provider.on("grant.revoked", () => counts.revoked++);
provider.use(async (ctx, next) => {
  await next();
  if (ctx.oidc?.params?.grant_type !== "refresh_token") return;
  counts.refreshes++;
  await new Promise((resolve) => setTimeout(resolve, 300)); // so that a second host comes while the first waits
});
authorization.on("request", provider.callback());

const notes = new Map();
function serverFor(person) {
  const server = new McpServer({ name: "notes", version: "1" });
  const own = notes.get(person) ?? notes.set(person, [`${person}'s first note`]).get(person);
  const text = (value) => ({ content: [{ type: "text", text: JSON.stringify(value) }] });
  server.registerTool("list_notes", { annotations: { readOnlyHint: true } }, () => text(own));
  server.registerTool("add_note", { inputSchema: { note: z.string() } }, ({ note }) => text({ id: own.push(note) }));
  return server;
}

const verifier = {
  async verifyAccessToken(token) {
    const found = await provider.AccessToken.find(token);
    if (found?.aud !== resource) throw new InvalidTokenError("no such token");
    const extra = { person: found.accountId };
    return { token, clientId: found.clientId, scopes: [...found.scopes], expiresAt: found.exp, extra };
  },
};
const metadataPath = "/.well-known/oauth-protected-resource/mcp";
const app = express();
app.get(metadataPath, (_, res) => res.json({ resource, authorization_servers: [issuer], scopes_supported: ["notes"] }));
app.use("/mcp", requireBearerAuth({ verifier, resourceMetadataUrl: origin + metadataPath }));
app.post("/mcp", express.json(), async (req, res) => {
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
  await serverFor(req.auth.extra.person).connect(transport);
  await transport.handleRequest(req, res, req.body);
});
app.post("/control/:name", async (req, res) => {
  const ended = { expire: accessTokens, revoke: [...accessTokens, ...refreshTokens] }[req.params.name] ?? [];
  await Promise.all(ended.filter((token) => token.accountId === req.query.person).map((token) => token.destroy()));
  res.json(counts);
});
protectedServer.on("request", app);

process.stdin.on("end", () => process.exit()).resume();
console.log(resource);
