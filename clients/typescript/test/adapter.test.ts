// Each call of the ExecutionAdapter interface, on the backend whose options pytest gives.

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { relative } from "node:path";
import { test } from "node:test";
import {
  AgentEvents,
  AgentEventType,
  CheckpointingExecutionAdapter,
  CheckpointManager,
  createExecutionAdapter,
  DockerExecutionAdapter,
  E2BExecutionAdapter,
  EnvhostError,
  type EnvironmentStatusEvent,
  type ExecutionAdapter,
  LocalExecutionAdapter,
} from "envhost";
import { given, waitUntil } from "./support.js";

const { options, brokenOptions, workspace, repoPath } = given;
const events: EnvironmentStatusEvent[] = [];
const statuses = () => events.map((event) => event.status);
AgentEvents.on(AgentEventType.ENVIRONMENT_STATUS_CHANGED, (event) => events.push(event));

const logged: string[] = [];
const note = (line: string) => logged.push(line);
const logger = { debug: note, info: note, warn: note, error: note };
// A Compose file's path starts at the current directory, and an empty session is none.
const docker = options.docker && {
  ...options.docker,
  composeFilePath: relative(".", options.docker.composeFilePath),
};
const { adapter, type } = await createExecutionAdapter({
  ...options,
  docker,
  logger,
  sessionId: "",
});

const textOf = async (path: string) => (await adapter.readFile("read", path)).content;

test("the start is reported before the adapter is returned", () => {
  assert.equal(type, options.type);
  assert.deepEqual(events, [
    { environmentType: type, status: "initializing", isReady: false },
    { environmentType: type, status: "connecting", isReady: false },
    { environmentType: type, status: "connected", isReady: true },
  ]);
  assert.match(logged.join("\n"), /connected/);
});

test("the emitter has the interface's name for the event, and room for many listeners", () => {
  assert.equal(AgentEventType.ENVIRONMENT_STATUS_CHANGED, "environment:status");
  assert.equal(AgentEvents.getMaxListeners(), 50);
});

test("a command gives its output and its exit code", async () => {
  const done = await adapter.executeCommand("id", `pwd; echo "it's" '$HOME' >&2; exit 3`);
  assert.deepEqual(done, { stdout: `${workspace}\n`, stderr: "it's $HOME\n", exitCode: 3 });
  assert.equal((await adapter.executeCommand("id", "pwd", "/")).stdout, "/\n");
  const odd = await adapter.executeCommand("id", "echo ran", "/absent'; echo escaped; '");
  assert.deepEqual([odd.stdout, odd.exitCode === 0], ["", false]);
  const lost = await adapter.executeCommand("id", "pwd", "nowhere");
  assert.deepEqual([lost.exitCode, lost.code], [1, "not_found"]);
});

test("commands that run at once may share an execution id", async () => {
  const runs = [1, 2, 3].map((number) =>
    adapter.executeCommand("same", `sleep 0.1; echo ${number}`),
  );
  const printed = (await Promise.all(runs)).map((done) => done.stdout);
  assert.deepEqual(printed, ["1\n", "2\n", "3\n"]);
});

test("files are written, read, edited and listed", async () => {
  const name = `it's "a" $(file).txt`;
  const path = `${workspace}/deep/${name}`;
  await adapter.writeFile("write", `${repoPath}/deep/${name}`, "héllo\r\nworld");
  const read = await adapter.readFile("read", `deep/${name}`);
  assert.deepEqual(read, {
    success: true,
    path,
    content: "héllo\r\nworld",
    size: 13,
    encoding: "utf8",
  });
  assert.deepEqual(await adapter.editFile("edit", path, "world", "$& $1"), {
    success: true,
    path,
    originalContent: "héllo\r\nworld",
    newContent: "héllo\r\n$& $1",
  });
  await adapter.writeFile("write", "deep/.hidden", "");
  assert.deepEqual(await adapter.ls("ls", "deep"), {
    success: true,
    path: `${workspace}/deep`,
    entries: [{ name, isDirectory: false, isFile: true, isSymbolicLink: false }],
    count: 1,
  });
  const [hidden] = (await adapter.ls("ls", "deep", true, true)).entries ?? [];
  assert.deepEqual([hidden?.name, hidden?.type, hidden?.size], [".hidden", "file", 0]);
  assert.ok(Math.abs(Date.now() - Number(hidden?.modified)) < 600_000);
});

test("a read takes lines and an encoding, and never gives part of a file for the whole", async () => {
  await adapter.writeFile("write", "lines", "a\nb\nc\nd");
  const page = await adapter.readFile("read", "lines", undefined, 1, 2);
  assert.equal(page.content, "b\nc");
  assert.deepEqual(page.pagination, { totalLines: 4, startLine: 1, endLine: 3, hasMore: true });
  assert.equal((await adapter.readFile("read", "lines", 7)).success, true);
  assert.equal((await adapter.readFile("read", "lines", 6)).code, "too_large");
  await adapter.writeFile("write", "large", "x".repeat(1024 * 1024 + 1));
  assert.match((await adapter.readFile("read", "large")).error ?? "", /raise maxSize/);

  await adapter.writeFile("write", "bytes", "AP/p", "base64");
  assert.equal((await adapter.readFile("read", "bytes", 0, 0, undefined, "hex")).content, "00ffe9");
  await adapter.writeFile("write", "old", "café", "latin1");
  assert.equal((await adapter.editFile("edit", "old", "é", "è", "latin1")).newContent, "cafè");
});

test("an edit takes Node's own names for an encoding", async () => {
  for (const [encoding, text] of [
    ["binary", "é"],
    ["utf16le", "😀"],
    ["ucs2", "😀"],
  ]) {
    await adapter.writeFile("write", "named", `a${text}`, encoding);
    const edited = await adapter.editFile("edit", "named", "a", `${text}b`, encoding);
    assert.equal(edited.error ?? edited.newContent, `${text}b${text}`);
  }
});

test("an optional argument that is empty or null has its default", async () => {
  for (const none of ["", null] as never[]) {
    await adapter.writeFile("write", "plain", "a\nb", none);
    assert.equal((await adapter.editFile("edit", "plain", "a", "é", none)).success, true);
    const { content, encoding } = await adapter.readFile("read", "plain", none, none, 1, none);
    assert.deepEqual([content, encoding], ["é", "utf8"]);
  }
});

test("failures are results, except a write's", async () => {
  await adapter.writeFile("write", "twice", "a a");
  const failures = [
    await adapter.readFile("read", "missing"),
    await adapter.ls("ls", "twice"),
    await adapter.editFile("edit", "twice", "b", "c"),
    await adapter.editFile("edit", "twice", "a", "c"),
  ];
  assert.ok(failures.every(({ success, error }) => !success && error));
  const codes = failures.map(({ code }) => code);
  assert.deepEqual(codes, ["not_found", "not_directory", "no_match", "ambiguous_match"]);
  await assert.rejects(adapter.writeFile("write", "twice/under", ""), { code: "not_directory" });
});

test("each write, edit and command has a checkpoint before it", async () => {
  await adapter.writeFile("first", "story", "one");
  await adapter.editFile("second", "story", "one", "two");
  await adapter.executeCommand("third", "rm story; touch litter");
  const latest = (await CheckpointManager.list("any-session", adapter)).slice(-3);
  assert.deepEqual(
    latest.map(({ metadata }) => `${metadata.toolExecutionId} ${metadata.reason}`),
    ["first writeFile", "second editFile", "third bash"],
  );
  const stories = [];
  for (const { sha } of latest.reverse()) {
    await CheckpointManager.restore("any-session", sha, adapter, repoPath);
    stories.push(await textOf("story"));
  }
  assert.deepEqual(stories, ["two", "one", undefined]);
  assert.equal(await textOf("litter"), undefined);
});

test("wrappers keep their sessions apart, and a restore keeps to its folder", async () => {
  const name = 'a "session": é';
  const ours: ExecutionAdapter = new CheckpointingExecutionAdapter(adapter, repoPath, name);
  const theirs = new CheckpointingExecutionAdapter(adapter, repoPath, "theirs");
  assert.deepEqual(await CheckpointManager.list(name, ours), []);
  await theirs.writeFile("their-write", "part/file", "old");
  await ours.executeCommand("our-command", "rm -r part; echo new > beside");
  assert.equal((await ours.editFile("our-edit", "beside", "new", "newer")).success, true);
  assert.equal((await ours.readFile("read", "beside")).content, "newer\n");
  assert.equal((await ours.ls("ls", "part")).code, "not_found");

  const listed = await CheckpointManager.list(name, ours);
  const ids = listed.map(({ metadata }) => metadata.toolExecutionId);
  assert.deepEqual(ids, ["our-command", "our-edit"]);
  assert.deepEqual(await CheckpointManager.list(name, adapter), listed);
  const sha = listed[0]?.sha ?? "";
  await assert.rejects(CheckpointManager.restore("theirs", sha, theirs, repoPath), /no checkpoint/);
  await assert.rejects(CheckpointManager.restore(name, sha, ours, "/etc"), /not in there/);
  assert.equal(await CheckpointManager.restore(name, sha, ours, `${repoPath}/part`), undefined);
  assert.deepEqual([await textOf("part/file"), await textOf("beside")], ["old", "newer\n"]);

  const astray = new CheckpointingExecutionAdapter(adapter, "/etc", "astray");
  await assert.rejects(astray.executeCommand("id", "true"), /not in there/);
  await theirs.writeFile("x".repeat(245 - "theirs".length), "longest", "");
  await assert.rejects(theirs.writeFile("x".repeat(246 - "theirs".length), "too-long", ""), /256/);
});

test("the backend's own class works beside it", async () => {
  await using other =
    type === "local"
      ? new LocalExecutionAdapter()
      : type === "docker"
        ? new DockerExecutionAdapter(options.docker)
        : await E2BExecutionAdapter.create(options.e2b.sandboxId);
  assert.equal((await other.readFile("read", "twice")).content, "a a");
});

test("a stop, a start and the end are reported", async () => {
  events.length = 0;
  const environment = await adapter.environment();
  await environment.stop();
  await environment.start();
  await waitUntil(() => statuses().includes("connected"));
  await adapter.close();
  assert.deepEqual(statuses(), ["disconnected", "connecting", "connected", "disconnected"]);
  assert.match((await adapter.executeCommand("id", "true")).stderr, /closed/);
});

test("a failed start is an error, and nothing falls back to this machine", async () => {
  events.length = 0;
  const before = readdirSync(".");
  const attempt = createExecutionAdapter({ ...brokenOptions, autoFallback: true });
  await assert.rejects(attempt, EnvhostError);
  assert.deepEqual(statuses(), ["initializing", "connecting", "error"]);
  assert.ok(events.every((event) => event.environmentType === type));
  assert.match(events.at(-1)?.error ?? "", /absent/);
  assert.deepEqual(readdirSync("."), before);
});
