// A server on the official SDK whose tool "job" requires a task. A task works until the tool "finish" is called, and
// then ends as its argument says. With "http" as the argument it prints its URL, and its tasks outlive a client.
import { once } from "node:events";
import { createServer } from "node:http";
import { InMemoryTaskStore } from "@modelcontextprotocol/sdk/experimental/tasks";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { ElicitResultSchema } from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";

const taskStore = new InMemoryTaskStore();
const started = [];
const polls = { count: 0 };
const text = (value, isError) => ({ content: [{ type: "text", text: JSON.stringify(value) }], isError });
const endings = {
  well: (id) => taskStore.storeTaskResult(id, "completed", text({ id: 7 })),
  refused: (id) => taskStore.storeTaskResult(id, "failed", text("not today", true)),
  emptied: (id) => taskStore.storeTaskResult(id, "failed", { content: [] }),
  crashed: (id) => taskStore.updateTaskStatus(id, "failed", "a bug"),
  asking: (id) => taskStore.updateTaskStatus(id, "input_required", "Which branch?"),
  forgotten: () => taskStore.cleanup(),
};

function newServer() {
  const capabilities = { tasks: { cancel: {}, requests: { tools: { call: {} } } } };
  const server = new McpServer({ name: "tasks", version: "1" }, { capabilities, taskStore });
  const annotations = { readOnlyHint: true };
  server.experimental.tasks.registerToolTask("job", { inputSchema: {}, execution: { taskSupport: "required" } }, {
    async createTask(_, extra) {
      const task = await extra.taskStore.createTask({ ttl: extra.taskRequestedTtl, pollInterval: 100 });
      started.push(task.taskId);
      return { task };
    },
    getTask: (_, extra) => extra.taskStore.getTask(extra.taskId),
    getTaskResult: (_, extra) => extra.taskStore.getTaskResult(extra.taskId),
  });
  server.registerTool("statuses", { annotations }, async () =>
    text(await Promise.all(started.map(async (id) => (await taskStore.getTask(id))?.status ?? "forgotten"))),
  );
  server.registerTool("polls", { annotations }, () => text(polls));
  server.registerTool("finish", { annotations, inputSchema: { how: z.string() } }, async ({ how }) => {
    await endings[how](started.at(-1));
    return text(how);
  });
  server.registerTool("ask", { annotations }, async (extra) => {
    const params = { message: "Which region?", requestedSchema: { type: "object", properties: {} } };
    return text(await extra.sendRequest({ method: "elicitation/create", params }, ElicitResultSchema));
  });
  return server;
}

if (process.argv[2] === "http") {
  const http = createServer(async (request, response) => {
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await newServer().connect(transport);
    const receive = transport.onmessage;
    transport.onmessage = (message, extra) => {
      if (message.method === "tasks/get") polls.count++;
      receive(message, extra);
    };
    await transport.handleRequest(request, response);
  }).listen(0, "127.0.0.1");
  await once(http, "listening");
  console.log(`http://127.0.0.1:${http.address().port}/mcp`);
  process.stdin.on("end", () => process.exit()).resume();
} else {
  await newServer().connect(new StdioServerTransport());
}
