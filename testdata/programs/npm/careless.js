// A stdio server on the official TypeScript SDK. Each tool appends its name to the file that the first
// argument names, and then goes wrong. With "low" as the second argument, it uses the SDK's low-level server.
import { appendFileSync } from "node:fs";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";

const [ledger, level] = process.argv.slice(2);
const info = { name: "careless", version: "1" };
const endings = {
  wrong_output: () => ({ content: [], structuredContent: { id: "seven" } }),
  wrong_content: () => ({ content: [{ type: "text", text: 7 }] }),
  refuse: () => ({ content: [{ type: "text", text: "not today" }], isError: true }),
  raise: () => {
    throw new Error("a bug");
  },
  exit: () => process.exit(1),
};

function act(name) {
  appendFileSync(ledger, name + "\n");
  return endings[name]();
}

function lowLevel() {
  const server = new Server(info, { capabilities: { tools: {} } });
  const tools = Object.keys(endings).map((name) => ({ name, inputSchema: { type: "object" } }));
  server.setRequestHandler(ListToolsRequestSchema, () => ({ tools }));
  server.setRequestHandler(CallToolRequestSchema, (request) => act(request.params.name));
  return server;
}

function highLevel() {
  const server = new McpServer(info);
  for (const name of Object.keys(endings)) {
    server.registerTool(name, { outputSchema: { id: z.number() } }, () => act(name));
  }
  server.registerTool("needs_argument", { inputSchema: { id: z.number() } }, () => act("refuse"));
  return server;
}

await (level === "low" ? lowLevel() : highLevel()).connect(new StdioServerTransport());
