// The limits that the package itself sets.

import assert from "node:assert/strict";
import { once } from "node:events";
import { truncateSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { test } from "node:test";
import { Host, LocalExecutionAdapter } from "envhost";
import { newFolder } from "./support.js";

test("connecting ends after 30 s", async (context) => {
  // This server never answers the TLS handshake.
  const server = createServer((socket) => socket.on("error", () => {}).resume());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const setRealTimeout = setTimeout;
  const hastened = (callback: () => void, ms: number) => setRealTimeout(callback, ms / 100);
  const timers = context.mock.method(globalThis, "setTimeout", hastened);
  try {
    const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
    await assert.rejects(Host.connect(url, "token"), {
      code: "unavailable",
      message: /cannot connect to .* within 30 s/,
    });
    assert.ok(timers.mock.calls.some((call) => call.arguments[1] === 30_000));
  } finally {
    timers.mock.restore();
    server.close();
  }
});

test("an adapter reads at most 100 MiB, whatever maxSize says", async () => {
  const largest = 100 * 1024 * 1024;
  const repoRoot = newFolder();
  const file = `${repoRoot}/large`;
  await using adapter = new LocalExecutionAdapter({ repoRoot });
  writeFileSync(file, "");
  truncateSync(file, largest);
  assert.equal((await adapter.readFile("read", file, Infinity)).content?.length, largest);

  truncateSync(file, largest + 1);
  const { code, error = "" } = await adapter.readFile("read", file, 2 * largest);
  assert.equal(code, "too_large");
  assert.match(error, /at most 104857600 are read; use a command/);
});
