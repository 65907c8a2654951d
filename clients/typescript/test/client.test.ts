// The client's calls, against the server that pytest has started.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import { ClientRequest } from "node:http";
import { Socket } from "node:net";
import { Readable } from "node:stream";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { inspect } from "node:util";
import * as envhost from "envhost";
import { given, isAlive, waitUntil } from "./support.js";

declare module "envhost" {
  interface Operations {
    declared_by_a_plugin: { arguments: { count: number }; result: { done: boolean } };
  }
}

const { url, token, ca } = given;
const host = await envhost.Host.connect(url, token, { ca });
const MIB = 1024 * 1024;

async function create(context: { after(hook: () => unknown): void }) {
  const env = await host.create();
  context.after(() => env.close());
  return env;
}

function* endlessBytes() {
  for (;;) yield new Uint8Array(MIB);
}

test("commands take text or arguments, and failing is a result", async (context) => {
  const env = await create(context);
  assert.equal((await env.execute(["echo", "$HOME; x"])).stdout, "$HOME; x\n");
  const done = await env.execute("cat; echo $A >&2; exit 4", { stdin: "é😀", env: { A: "b" } });
  assert.deepEqual([done.stdout, done.stderr, done.exitCode], ["é😀", "b\n", 4]);
  assert.equal((await env.execute("sleep 600", { timeoutMs: 20 })).status, "timeout");
});

test("output arrives while input still goes out", async (context) => {
  const env = await create(context);
  const seen = { out: "", err: "" };
  async function* stdin() {
    await waitUntil(() => seen.out === "name?\n");
    yield new TextEncoder().encode("é".repeat(200_000));
  }
  const done = await env.execute("echo 'name?'; cat >&2", {
    stdin: stdin(),
    onStdout: (text) => (seen.out += text),
    onStderr: async (text) => (seen.err += text),
  });
  assert.equal(done.exitCode, 0);
  assert.equal(seen.err, "é".repeat(200_000));
});

test("a command may end without reading its input", async (context) => {
  const env = await create(context);
  assert.equal((await env.execute("head -c 3 | wc -c", { stdin: endlessBytes() })).stdout, "3\n");
});

test("a result does not wait for input that stays open", { timeout: 30_000 }, async (context) => {
  const env = await create(context);
  async function* silent() {
    yield new TextEncoder().encode("ab");
    await new Promise(() => {});
  }
  assert.equal((await env.execute("head -c 1", { stdin: silent() })).stdout, "a");
  const late = await env.execute("sleep 600", { stdin: silent(), timeoutMs: 20 });
  assert.equal(late.status, "timeout");
});

for (const stdin of [undefined, endlessBytes]) {
  test(`aborting ends the command, ${stdin ? "behind unread" : "with no"} input`, async (context) => {
    const env = await create(context);
    const controller = new AbortController();
    const options = { signal: controller.signal, stdin: stdin?.() };
    const running = env.execute("echo $$ > next; sleep 0.2; mv next pid; exec sleep 600", options);
    await waitUntil(async () => (await env.findFiles("pid")).length);
    const pid = Number((await env.readFile("pid")).content);
    assert.ok(isAlive(pid));
    controller.abort(new RangeError("enough"));
    await assert.rejects(running, RangeError);
    await waitUntil(() => !isAlive(pid));
    await assert.rejects(env.writeFile("never", "", { signal: controller.signal }), RangeError);
    assert.deepEqual(await env.findFiles("never"), []);
  });
}

test("aborting does not reset a connection that is shutting down", async (context) => {
  const env = await create(context);
  const sent = context.mock.method(ClientRequest.prototype, "end");
  const resets = context.mock.method(Socket.prototype, "resetAndDestroy", () => {});
  const controller = new AbortController();
  const onStdout = () => {
    // Node does this itself when a server closes its side.
    const request = sent.mock.calls[0]?.this as ClientRequest;
    request.socket?.end();
    controller.abort(new RangeError("enough"));
  };
  const options = { onStdout, signal: controller.signal };
  await assert.rejects(env.execute("echo; exec sleep 600", options), RangeError);
  assert.equal(resets.mock.callCount(), 0);
});

test("an undo right after an abort takes back what the command did", async (context) => {
  const env = await create(context);
  for (let round = 0; round < 10; round++) {
    const controller = new AbortController();
    const onStdout = () => controller.abort(new RangeError("enough"));
    const options = { onStdout, signal: controller.signal };
    await assert.rejects(env.execute("touch made; echo; exec sleep 600", options), RangeError);
    assert.deepEqual((await env.undo()).changed, ["made"]);
  }
});

test("a listener that throws ends the command, behind unread input", async (context) => {
  const env = await create(context);
  let pid = 0;
  const onStdout = (text: string) => {
    pid = Number(text);
    throw new RangeError("enough");
  };
  const command = "sleep 0.2; echo $$; exec sleep 600";
  await assert.rejects(env.execute(command, { onStdout, stdin: endlessBytes() }), RangeError);
  await waitUntil(() => !isAlive(pid));
});

test("a background process takes input and gives output by offset", async (context) => {
  const env = await create(context);
  const cat = await env.startProcess(["cat"]);
  await env.writeToProcess(cat, "one", { pressEnter: true });
  let first: envhost.ProcessOutputResult | undefined;
  await waitUntil(async () => {
    first = await env.processOutput(cat);
    return first.stdout === "one\n";
  });
  await env.writeToProcess(cat.processId, new Uint8Array([50]));
  assert.equal((await env.processOutput(cat, { after: first, waitMs: 30_000 })).stdout, "2");
  assert.equal((await env.listProcesses())[0]?.pid, cat.pid);
  assert.equal((await env.terminateProcess(cat, { killSignal: "SIGKILL" })).exitCode, 137);
  assert.equal((await env.processStatus(cat)).running, false);
});

test("each file method reaches its operation", async (context) => {
  const env = await create(context);
  await env.makeDirectory("a/b", { parents: true });
  await env.changeDirectory("a");
  await env.writeFile("x.txt", "one\n");
  assert.equal((await env.editFile("x.txt", "one", "two")).replacements, 1);
  await env.applyPatch("--- a/x.txt\n+++ b/x.txt\n@@ -1 +1 @@\n-two\n+three\n");
  await env.moveFile("x.txt", "b/y.txt");
  assert.equal((await env.statFile("b/y.txt")).size, 6);
  assert.equal((await env.searchFiles("THREE", { ignoreCase: true }))[0]?.text, "three");
  assert.equal((await env.deleteFile("b")).changes?.deleted, 1);
  assert.deepEqual(await env.listFiles(), []);
});

test("a listing comes whole, over several pages", async (context) => {
  const env = await create(context);
  await env.execute("mkdir __pycache__; cd __pycache__; seq 10003 | xargs touch");
  const names = (await env.listFiles("__pycache__")).map(({ name }) => name);
  assert.equal(new Set(names).size, 10_003);
  const some = await env.listFiles("__pycache__", { offset: 1, limit: 2 });
  assert.deepEqual(
    some.map(({ name }) => name),
    names.slice(1, 3),
  );
});

test("bytes stream exactly in both directions", async (context) => {
  const env = await create(context);
  const [sent, received] = [createHash("sha1"), createHash("sha1")];
  for await (const piece of createReadStream(process.execPath, { end: 8 * MIB }))
    sent.update(piece);
  await env.writeBytes("é/data", createReadStream(process.execPath, { end: 8 * MIB }));
  const other = await create(context);
  await other.importArchive(env.exportArchive("é"), "copy");
  for await (const piece of other.readStream("copy/data")) received.update(piece);
  assert.equal(received.digest("hex"), sent.digest("hex"));
  await env.writeBytes("small", new Uint8Array([0, 255, 10]));
  assert.deepEqual(await env.readBytes("small", { maxBytes: 2 }), new Uint8Array([0, 255]));
  await env.writeBytes("small", new Uint8Array());
  assert.deepEqual(await env.readBytes("small"), new Uint8Array());
});

test("a source that fails leaves the old file whole", async (context) => {
  const env = await create(context);
  await env.writeFile("file", "old");
  function* failing() {
    yield new Uint8Array(MIB);
    throw new RangeError("the source broke");
  }
  await assert.rejects(env.writeBytes("file", failing()), RangeError);
  await assert.rejects(env.writeBytes("file", createReadStream("absent")), { code: "ENOENT" });
  await assert.rejects(env.writeBytes("file", ["text"] as never), /yields string/);
  await assert.rejects(env.writeBytes("file", new ArrayBuffer(1) as never), /must be a Uint8Array/);
  await assert.rejects(env.writeBytes("file/under", endlessBytes()), envhost.NotDirectoryError);
  assert.equal((await env.readFile("file")).content, "old");
});

test("a stream that has been read is refused, and empties no file", async (context) => {
  const env = await create(context);
  await env.writeFile("file", "old");
  const opened = createReadStream(process.execPath, { end: 9 });
  const web = Readable.toWeb(createReadStream(process.execPath, { end: 9 }));
  for (const stream of [opened, web, endlessBytes()]) {
    await assert.rejects(env.writeBytes("file/under", stream), envhost.NotDirectoryError);
    await assert.rejects(env.writeBytes("file", stream), /read already/);
  }
  const drained = Readable.from([new Uint8Array(1)]);
  await drained.toArray();
  await assert.rejects(env.writeBytes("file", drained), /read already/);
  assert.equal((await env.readFile("file")).content, "old");
  const pieces = [new Uint8Array(2)];
  for (const name of ["a", "b"]) assert.equal((await env.writeBytes(name, pieces)).size, 2);
});

test("a source may fill one buffer again and again", async (context) => {
  const env = await create(context);
  function* refilled() {
    const buffer = new Uint8Array(1);
    for (let value = 0; value < 100; value++) yield buffer.fill(value);
  }
  await env.writeBytes("file", refilled());
  assert.deepEqual([...(await env.readBytes("file"))], [...Array(100).keys()]);
});

test("aborting does not wait for a listener", { timeout: 30_000 }, async (context) => {
  const env = await create(context);
  const controller = new AbortController();
  const onStdout = () => {
    setImmediate(() => controller.abort(new RangeError("enough")));
    return new Promise(() => {});
  };
  const options = { onStdout, signal: controller.signal };
  await assert.rejects(env.execute("echo; sleep 600", options), RangeError);
});

test("undoing a call that changed nothing takes back no other", async (context) => {
  const env = await create(context);
  await env.writeFile("file", "kept");
  const { changes } = await env.execute("true");
  await assert.rejects(env.undo({ step: changes?.step }), /step has no value/);
  assert.equal((await env.readFile("file")).content, "kept");
});

test("one step is undone, redone and exported", async (context) => {
  const env = await create(context);
  const start = await env.createCheckpoint("start");
  const { changes } = await env.writeFile("a", "1\n", { executionId: "mine" });
  assert.ok(changes);
  const expected: envhost.Changes = { ...changes, added: 1, modified: 0, paths: ["a"], lost: [] };
  assert.deepEqual(changes, expected);
  await env.writeFile("b", "2\n");
  assert.deepEqual((await env.undo({ step: changes.step })).changed, ["a"]);
  await env.redo();
  await env.writeFile("a", "other\n");
  await assert.rejects(env.undo({ step: "mine" }), envhost.ConflictError);
  assert.equal((await env.listCheckpoints({ limit: 1 }))[0]?.operation, "write_file");
  assert.equal((await env.diffCheckpoint("start")).files.length, 2);
  assert.match(new TextDecoder().decode(await env.exportPatch(start.id)), /^\+other$/m);
  await env.restoreCheckpoint("start");
  assert.deepEqual(await env.listFiles(), []);
});

test("forks are apart until one is merged", async (context) => {
  const env = await create(context);
  await env.writeFile("file", "base");
  const [best, other] = await env.fork({ count: 2, labels: { run: "a&b=c" } });
  assert.equal(best.origin?.scope, "workspace");
  await best.writeFile("file", "best");
  assert.equal((await other?.readFile("file"))?.content, "base");
  await env.merge(best);
  assert.equal((await env.readFile("file")).content, "best");

  await (await host.get(best.id)).close();
  await other?.close();
  const left = await host.list({ labels: { run: "a&b=c" } });
  assert.deepEqual(
    left.map(({ id }) => id),
    [best.id],
  );
  const { workingDirectory } = await best.status();
  await best.delete();
  assert.ok(!existsSync(workingDirectory));
});

test("events and statuses arrive until the environment ends", async (context) => {
  const env = await create(context);
  const statuses: string[] = [];
  const subscription = env.onStatus(({ status }) => statuses.push(status));
  const { processId } = await env.startProcess("exit 7");
  for await (const event of env.events({ signal: AbortSignal.timeout(30_000) })) {
    if (event.type !== "process_exited") continue;
    assert.deepEqual([event.processId, event.exitCode], [processId, 7]);
    break;
  }
  await env.stop();
  await waitUntil(() => statuses.length === 4);
  assert.deepEqual(statuses, ["initializing", "connecting", "connected", "disconnected"]);
  const cancelled = env.onStatus(() => assert.fail("it was cancelled"));
  cancelled.cancel();
  await cancelled.done;
  await env.delete();
  // A subscription keeps no program running, so the polling here does.
  let isDone = false;
  subscription.done.then(() => (isDone = true));
  await waitUntil(() => isDone);
});

test("errors have classes, and wrong calls have type errors", async (context) => {
  const env = await create(context);
  await assert.rejects(env.readFile("absent"), { name: "NotFoundError", code: "not_found" });
  await assert.rejects(env.readBytes("."), envhost.IsDirectoryError);
  await assert.rejects(
    env.execute("true", { cwd: "absent", onStdout() {} }),
    envhost.NotFoundError,
  );
  await assert.rejects(env.execute("true", { timeoutMs: Number.NaN }), /timeoutMs is NaN/);
  await assert.rejects(env.call("a_plugins_own", { any: 1 }), envhost.UnsupportedError);
  await assert.rejects(env.call("../../tokens"), envhost.EnvhostError);
  await assert.rejects(host.get(".."), /not an environment's id/);
  // @ts-expect-error The declaration above asks for a number.
  await assert.rejects(env.call("declared_by_a_plugin", { count: "1" }), envhost.UnsupportedError);
  // @ts-expect-error The key is misspelt.
  await assert.rejects(env.call("read_file", { pth: "a" }), envhost.InvalidArgumentError);
  // @ts-expect-error The path is required.
  await assert.rejects(env.call("read_file"), envhost.InvalidArgumentError);
  // @ts-expect-error The option is misspelt.
  await assert.rejects(env.execute("true", { timeout: 1 }), /timeoutMs/);
  const status: envhost.Status = (await env.call("environment_status")).status;
  assert.equal(status, "connected");
});

test("a refusal leaves its connection fit for the next call", async (context) => {
  const env = await create(context);
  const refused = async () => {
    for (let round = 0; round < 25; round++) {
      await assert.rejects(env.statFile("absent"), envhost.NotFoundError);
      assert.equal((await env.statFile(".")).type, "directory");
    }
  };
  await Promise.all([refused(), refused(), refused()]);
});

test("a token is checked, can be revoked, and is never printed", async (context) => {
  const env = await create(context);
  const made = await host.createToken({ tenant: "team" });
  await using guest = await envhost.Host.connect(url, made.token, { ca });
  assert.deepEqual(await guest.list(), []);
  await host.revokeToken(made.id);
  await assert.rejects(guest.list(), envhost.PermissionDeniedError);
  await assert.rejects(envhost.Host.connect(url, "a\nb", { ca }), /no space or line break/);
  await assert.rejects(envhost.Host.connect("localhost:1", token), /must be like/);
  if (ca)
    await assert.rejects(envhost.Host.connect(url, token), { details: { mayHaveRun: false } });
  assert.ok(!(inspect(env, { depth: 9 }) + JSON.stringify(env)).includes(token));
});

test("closing a host fails its calls, and the server goes on", async (context) => {
  const env = await create(context);
  const other = await envhost.Host.connect(url, token, { ca });
  const twin = await other.get(env.id);
  const running = twin.execute("echo; sleep 600", { onStdout: () => other.close() });
  await assert.rejects(running, { code: "unavailable", details: { mayHaveRun: true } });
  await assert.rejects(twin.status(), /has been closed/);
  assert.equal((await env.execute("true")).exitCode, 0);
});

test("calls work after the program has blocked past the server's idle limit", async (context) => {
  const env = await create(context);
  await Promise.all([env.status(), env.status(), env.status()]);
  // The first call's answer arrives during the block, and the second call is made just before it.
  const first = env.execute("sleep 0.1").then(() => env.status());
  await setTimeout(30);
  const second = env.status();
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, given.clientTimeoutMs + 500);
  const answers = await Promise.all([first, second, env.status()]);
  assert.deepEqual(
    answers.map(({ status }) => status),
    Array(3).fill("connected"),
  );
});
