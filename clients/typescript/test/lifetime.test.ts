// Starting and ending private hosts, and the adapters on them.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import * as envhost from "envhost";
import { isAlive, newFolder, waitUntil } from "./support.js";

const { createEnvironment, createExecutionAdapter, CheckpointManager } = envhost;

/** The one host that a process has started. */
function hostOf(pid = process.pid): number {
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").trim().split(" ");
  assert.equal(children.length, 1);
  return Number(children[0]);
}

function startProgram(body: string, cwd: string) {
  const script = `import * as envhost from "${import.meta.resolve?.("envhost")}"; ${body}`;
  const args = ["--input-type=module", "--eval", script];
  return spawn(process.execPath, args, { cwd, stdio: ["ignore", "pipe", "inherit"] });
}

test("the package runs its own program", () => {
  assert.match(envhost.findProgram(), /node_modules\/envhost\/native\/linux-\w+\/bin\/envhost$/);
});

test("leaving an await using block ends the host and its files", async () => {
  let folder = "";
  let pid = 0;
  {
    await using env = await createEnvironment();
    folder = (await env.status()).workingDirectory;
    pid = hostOf();
    assert.ok(existsSync(folder));
  }
  assert.deepEqual([existsSync(folder), isAlive(pid)], [false, false]);
});

for (const ending of ["exits without closing", "is killed"]) {
  test(`a program that ${ending} leaves no process`, async () => {
    const program = startProgram(
      `const { adapter } = await envhost.createExecutionAdapter({ type: "local" });
       const env = await adapter.environment();
       process.stdout.write(String((await env.startProcess(["sleep", "600"])).pid));
       ${ending === "is killed" ? 'await env.execute("sleep 600");' : ""}`,
      newFolder(),
    );
    const ended = once(program, "exit");
    const pid = Number(await once(program.stdout, "data"));
    if (ending === "is killed") program.kill("SIGKILL");
    assert.deepEqual(await ended, ending === "is killed" ? [null, "SIGKILL"] : [0, null]);
    await waitUntil(() => !isAlive(pid));
  });
}

test("settings are literal, and secrets are in no argument or command", async () => {
  // biome-ignore lint/suspicious/noTemplateCurlyInString: the host must not expand this text.
  const text = '${HOME} $${x} "\\ \n\x7f é😀';
  await using env = await createEnvironment("local", { env: { TEXT: text } });
  assert.equal((await env.execute('printf %s "$TEXT"')).stdout, text);
  await env.close();

  await using host = await envhost.Host.start({
    pipeline: ["local"],
    server: { token: "hush-hush-hush-hush" },
  });
  assert.doesNotMatch(readFileSync(`/proc/${hostOf()}/cmdline`, "utf8"), /hush/);
  assert.doesNotMatch((await (await host.create()).execute("env")).stdout, /hush/);
});

test("mistakes in starting name their cause", async () => {
  const refusals: [() => Promise<unknown>, RegExp][] = [
    [() => createEnvironment("local", { shel: "sh" }), /did you mean "shell"/],
    [() => createEnvironment("local", { env: new Map() }), /"env" must be/],
    [() => createEnvironment("local", { workspace: "" }), /workspace must be text/],
    [() => createEnvironment("local", {}, { tables: { policy: {} } }), /middleware: \["policy"/],
    [() => createEnvironment("local", {}, { table: {} } as object), /no option "table"/],
    [() => envhost.Host.start("absent.toml"), /absent\.toml/],
    [() => createExecutionAdapter(), /docker.projectRoot is missing/],
    [() => createExecutionAdapter({ docker: { projectRoot: "." } }), /serviceName is missing/],
    [() => createExecutionAdapter({ type: "e2b" }), /sandboxId is missing/],
    [() => createExecutionAdapter({ type: "remote" as "e2b" }), /give local, docker or e2b/],
    [() => CheckpointManager.list("s", {} as envhost.ExecutionAdapter), /envhost's adapters/],
  ];
  for (const [attempt, message] of refusals) {
    await assert.rejects(attempt, envhost.EnvhostError);
    await assert.rejects(attempt, message);
  }
});

test("middleware takes its table", async () => {
  const options = { middleware: ["policy"], tables: { policy: { read_only: true } } };
  await using env = await createEnvironment("local", {}, options);
  await assert.rejects(env.writeFile("a", ""), envhost.PermissionDeniedError);
});

test("a wrapper chooses the folder, and its session outlasts the adapter", async () => {
  const repoRoot = newFolder();
  const inner = new envhost.LocalExecutionAdapter();
  {
    await using first = new envhost.CheckpointingExecutionAdapter(inner, repoRoot, "lasting");
    await first.writeFile("write", "file", "text");
  }
  assert.ok(existsSync(`${repoRoot}/file`));
  const made = await createExecutionAdapter({ type: "local", repoRoot, sessionId: "lasting" });
  await using adapter = made.adapter;
  const [only] = await CheckpointManager.list("lasting", adapter);
  await CheckpointManager.restore("lasting", only?.sha ?? "", adapter, repoRoot);
  assert.ok(!existsSync(`${repoRoot}/file`));
  assert.equal((await adapter.readFile("read", process.execPath)).code, "outside_workspace");
});

test("an adapter's relative paths start at the program's directory", async () => {
  const repoRoot = newFolder();
  mkdirSync(`${repoRoot}/sub`);
  writeFileSync(`${repoRoot}/sub/file`, "inner");
  const program = startProgram(
    `const { adapter } = await envhost.createExecutionAdapter({ type: "local", repoRoot: ".." });
     const results = [await adapter.readFile("id", "file"), await adapter.ls("id", "..")];
     process.stdout.write(results.map(({ success, path }) => success && path).join(" "));`,
    `${repoRoot}/sub`,
  );
  const ended = once(program, "exit");
  assert.equal(String(await once(program.stdout, "data")), `${repoRoot}/sub/file ${repoRoot}`);
  await ended;
});

test("an adapter reports that its host was killed, and starts another", async () => {
  await using adapter = new envhost.LocalExecutionAdapter({ repoRoot: newFolder() });
  await adapter.writeFile("write", "file", "kept");
  let status = "";
  envhost.AgentEvents.once(envhost.AgentEventType.ENVIRONMENT_STATUS_CHANGED, (event) => {
    status = event.status;
  });
  process.kill(hostOf(), "SIGKILL");
  await waitUntil(() => status === "error");
  assert.equal((await adapter.readFile("read", "file")).content, "kept");
});
