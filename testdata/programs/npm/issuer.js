// An OIDC issuer on loopback. It prints its address, and then reads the host's from stdin.
// As with Okta, an access token calls a person by their email address, and an ID token by an id.
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import Provider from "oidc-provider";

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
console.log(issuer);
const input = createInterface({ input: process.stdin });
input.on("close", () => process.exit());
const [host] = await once(input, "line");

const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
const provider = new Provider(issuer, {
  jwks: { keys: [key] },
  clients: [
    { client_id: "pages", token_endpoint_auth_method: "none", redirect_uris: [`${host}/review/callback`] },
    { client_id: "agent", client_secret: "agent", grant_types: ["client_credentials"], response_types: [] },
  ],
  claims: { openid: ["sub"], profile: ["groups"], email: ["email"] },
  conformIdTokenClaims: false,
  findAccount: (_, id) => ({ accountId: id, claims: () => ({ sub: id, groups: ["staff"] }) }),
  extraTokenClaims: () => ({ groups: ["staff"], uid: "00u-ann" }),
  formats: { customizers: { jwt: (_, __, { payload }) => Object.assign(payload, { sub: "ann@acme.example" }) } },
  features: {
    clientCredentials: { enabled: true },
    resourceIndicators: { getResourceServerInfo: () => ({ scope: "", audience: "api", accessTokenFormat: "jwt" }) },
  },
});
server.on("request", provider.callback());
console.log("ready");
