// editor.js CONFIGURATION: debugs shop.cc as VS Code would, with the manifest's command and that launch configuration.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, readFileSync } from "node:fs";
import { DebugClient } from "@vscode/debugadapter-testsupport";

const configuration = JSON.parse(process.argv[2]);
const [manifest] = JSON.parse(readFileSync("../../../cmd/vscode/package.json")).contributes.debuggers;
const file = `${configuration.cwd}/src/shop.cc`;
const recorded = readFileSync(file, "utf8").replaceAll("\r", "");
const lineOf = (marker) => recorded.split("\n").findIndex((line) => line.endsWith(`// ${marker}`)) + 1;

async function start() {
  const adapter = spawn(manifest.runtime, manifest.args, { stdio: ["pipe", "pipe", "inherit"] });
  const client = new DebugClient("", "", manifest.type);
  client.connect(adapter.stdout, adapter.stdin);
  assert((await client.initializeRequest()).body.supportsStepBack);
  return { adapter, client };
}

// stopAfter returns the stop that a request leads to, with its stack.
async function stopAfter(client, request) {
  const [[{ body }]] = await Promise.all([once(client, "stopped"), request]);
  const { stackFrames } = (await client.stackTraceRequest({ threadId: body.threadId, startFrame: 0, levels: 20 })).body;
  return { ...body, frames: stackFrames, top: stackFrames[0] };
}

async function attach(client, changes) {
  await Promise.all([once(client, "initialized"), client.attachRequest({ ...configuration, ...changes })]);
  return stopAfter(client, client.configurationDoneRequest());
}

async function leave({ adapter, client }) {
  const [[status]] = await Promise.all([once(adapter, "exit"), client.disconnectRequest({})]);
  assert.equal(status, 0);
}

let editor = await start();
let { client } = editor;
const partsOf = async ({ variablesReference }) =>
  Object.fromEntries((await client.variablesRequest({ variablesReference })).body.variables.map((part) => [part.name, part]));
const scopeOf = async (frame) => (await client.scopesRequest({ frameId: frame.id })).body.scopes[0];
const evaluate = async (expression, frame) => (await client.evaluateRequest({ expression, frameId: frame?.id, context: "repl" })).body.result;
const breakAt = async (source, ...breakpoints) => (await client.setBreakpointsRequest({ source, breakpoints })).body.breakpoints;

await assert.rejects(client.threadsRequest(), /no session is attached/);
await assert.rejects(client.attachRequest({ ...configuration, token: "wrong" }), /The token is wrong/);
await assert.rejects(client.attachRequest({ ...configuration, session: "none" }), /Session not found/);
let stop = await attach(client);
assert.deepEqual([stop.top.name, stop.top.line, stop.top.source.path], ["total", lineOf("crashes"), file]);
assert.equal(stop.top.source.presentationHint, "deemphasize", "the session had its caller selected");
assert.equal(await evaluate("nut + bolt", stop.frames[1]), "7");
await assert.rejects(evaluate("nut", stop.top), /No symbol/);
await assert.rejects(client.send("setVariable", {}), /does not support/);

const locals = await partsOf(await scopeOf(stop.top));
assert.deepEqual([locals.sum.value, locals.sum.variablesReference], ["6", 0]);
const bolt = (await partsOf(locals.items))["[1]"];
const members = await partsOf(bolt);
assert.deepEqual([members.name.value, members.price.value], ['"bolt"', "0x0"]);

const { dataId } = (await client.dataBreakpointInfoRequest({ variablesReference: bolt.variablesReference, name: "price" })).body;
assert((await client.setDataBreakpointsRequest({ breakpoints: [{ dataId }] })).body.breakpoints[0].verified);
stop = await stopAfter(client, client.reverseContinueRequest({ threadId: 1 }));
assert.deepEqual([stop.reason, stop.threadId, stop.top.line], ["data breakpoint", 2, lineOf("spoils")]);
assert.deepEqual((await client.threadsRequest()).body.threads.map(({ id }) => id), [1, 2]);
const waiting = (await client.stackTraceRequest({ threadId: 1 })).body.stackFrames.at(-1);
assert.equal(await evaluate("twice(bolt)", waiting), "8", "a call in a thread that is not the one running");
await assert.rejects(partsOf(bolt), /not from this stop/);
await client.setDataBreakpointsRequest({ breakpoints: [] });
const link = await evaluate("-link", stop.top);

const [point, logpoint] = await breakAt({ path: file }, { line: lineOf("counts"), condition: "x == 3" }, { line: 1, logMessage: "x" });
assert.deepEqual([point.verified, logpoint.verified], [true, false]);
stop = await stopAfter(client, client.reverseContinueRequest({ threadId: 2 }));
assert.deepEqual([stop.reason, stop.hitBreakpointIds, await evaluate("calls", stop.top)], ["breakpoint", [point.id], "0"]);
await breakAt({ path: file });
stop = await stopAfter(client, client.nextRequest({ threadId: 2 }));
assert.deepEqual([stop.top.line, await evaluate("calls", stop.top)], [lineOf("counts") + 1, "1"]);
stop = await stopAfter(client, client.stepBackRequest({ threadId: 2 }));
assert.deepEqual([stop.top.line, await evaluate("calls", stop.top)], [lineOf("counts"), "0"]);
stop = await stopAfter(client, evaluate("-exec reverse-finish", stop.top));
assert.equal(stop.top.name, "total");
stop = await stopAfter(client, client.stepInRequest({ threadId: 2 }));
assert.equal(stop.top.name, "twice");
stop = await stopAfter(client, client.stepOutRequest({ threadId: 2 }));
assert.match(stop.description, /returned 6/);

// gdb itself must test this condition, a million times.
await breakAt({ path: file }, { line: lineOf("loops"), condition: "$_streq(\"a\", \"b\")" });
await client.setFunctionBreakpointsRequest({ breakpoints: [{ name: "main" }] });
stop = await stopAfter(client, client.reverseContinueRequest({ threadId: 2 }).then(() => client.pauseRequest({ threadId: 2 })));
assert.equal(stop.reason, "pause");
await breakAt({ path: file });
stop = await stopAfter(client, client.continueRequest({ threadId: 1 }));
assert.deepEqual([stop.reason, stop.text], ["exception", "SIGSEGV"]);
await leave(editor);

// The link leads back, and an edited file gives way to the recorded text.
appendFileSync(file, "// edited\n");
({ client } = editor = await start());
stop = await attach(client, { session: link });
assert.deepEqual([stop.threadId, stop.top.line, stop.top.source.path], [2, lineOf("spoils"), undefined]);
assert.equal((await client.sourceRequest({ sourceReference: stop.top.source.sourceReference })).body.content, recorded);
assert.match((await breakAt({ path: file }, { line: lineOf("starts") }))[0].message, /differs from the recorded/);
await breakAt(stop.top.source, { line: lineOf("starts") });
stop = await stopAfter(client, client.continueRequest({ threadId: 2 }));
assert.deepEqual([stop.threadId, stop.top.line], [1, lineOf("starts")]);
await leave(editor);
