// Uses the service through the official TypeScript client, which checks each reply against the tool's output schema.
// usage: node client.js http URL TOKEN | node client.js stdio COMMAND...
import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [kind, target, ...rest] = process.argv.slice(2);
const client = new Client({ name: "typescript", version: "1" });
await client.connect(
  kind === "http"
    ? new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers: { Authorization: `Bearer ${rest[0]}` } } })
    : new StdioClientTransport({ command: target, args: rest, env: process.env }),
);

async function call(name, args, options) {
  const result = await client.callTool({ name, arguments: args }, undefined, options);
  assert.ok(!result.isError, `${name}: ${result.content[0].text}`);
  assert.deepEqual(JSON.parse(result.content[0].text), result.structuredContent);
  const reply = result.structuredContent;
  return reply.status === "running" ? call("wait", { job_id: reply.job_id }) : reply;
}

const { tools } = await client.listTools();
assert.match(client.getInstructions(), /diagnose/);

const progress = [];
const { trace } = await call("record", { command: ["false"], until_failure: 2 }, { onprogress: (p) => progress.push(p.message) });
assert.ok(progress.length > 0);
assert.equal((await call("trace_processes", { trace })).processes[0].exit_code, 1);

const { session_id } = await call("session_create", { trace });
await call("stepi", { session_id });
assert.match((await call("registers", { session_id })).registers.rip, /^0x/);
assert.equal((await call("print", { session_id, expression: "6 * 7" })).value, "42");
assert.ok((await call("backtrace", { session_id })).frames.length > 0);
const { contents } = await client.readResource({ uri: `rr://sessions/${session_id}` });
assert.equal(JSON.parse(contents[0].text).session_id, session_id);
await call("session_close", { session_id });

// Over HTTP this client cancels by a notification alone, and keeps the request's connection open.
const impatience = new AbortController();
await assert.rejects(call("record", { command: ["sleep", "600"] }, { signal: impatience.signal, onprogress: () => impatience.abort() }));
const recording = async () => (await call("traces_list", {})).traces.some((entry) => entry.state === "recording");
for (const deadline = Date.now() + 30_000; await recording(); await setTimeout(20)) {
  assert.ok(Date.now() < deadline, "the cancelled recording goes on");
}

const failure = await client.callTool({ name: "print", arguments: {} });
assert.match(failure.content[0].text, /^Input validation error: /);
await client.close();
console.log(tools.length);
