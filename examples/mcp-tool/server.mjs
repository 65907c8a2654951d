// An MCP server on stdio with one tool of its own, which works through an execution adapter.

import { createInterface } from "node:readline";
import { CheckpointManager, createExecutionAdapter } from "envhost";

const SESSION = "mcp-tool";
const { adapter } = await createExecutionAdapter({ type: "local", sessionId: SESSION });

const tool = {
  name: "try_edit",
  description: "Replace text in a file and run a check. If that fails, all files are put back.",
  inputSchema: {
    type: "object",
    properties: {
      path: { type: "string" },
      search: { type: "string" },
      replace: { type: "string" },
      check: { type: "string", description: "A shell command." },
    },
    required: ["path", "search", "replace", "check"],
  },
};

const answer = (text, isError) => ({ content: [{ type: "text", text }], isError });

async function tryEdit({ path, search, replace, check }) {
  const id = crypto.randomUUID();
  const edit = await adapter.editFile(id, path, search, replace);
  if (!edit.success) return answer(edit.error, true);

  const { exitCode, stdout, stderr } = await adapter.executeCommand(id, check);
  if (exitCode === 0) return answer(`The check passed, and the edit stays.\n${stdout}`, false);

  const checkpoints = await CheckpointManager.list(SESSION, adapter);
  const before = checkpoints.find(({ metadata }) => metadata.toolExecutionId === id);
  await CheckpointManager.restore(SESSION, before.sha, adapter, ".");
  return answer(`The check failed, and the files are back.\n${stdout}${stderr}`, true);
}

async function respond({ method, params }) {
  switch (method) {
    case "initialize": {
      const serverInfo = { name: "try-edit", version: "1.0.0" };
      return { result: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo } };
    }
    case "ping":
      return { result: {} };
    case "tools/list":
      return { result: { tools: [tool] } };
    case "tools/call":
      if (params?.name !== tool.name) return { error: { code: -32602, message: "no such tool" } };
      return { result: await tryEdit(params.arguments).catch((e) => answer(e.message, true)) };
    default:
      return { error: { code: -32601, message: `no method ${method}` } };
  }
}

// Requests take turns, so that putting one edit back cannot take another with it.
for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  if (request.id === undefined) continue;
  console.log(JSON.stringify({ jsonrpc: "2.0", id: request.id, ...(await respond(request)) }));
}
await adapter.close();
