// The calls that only a container answers.

import assert from "node:assert/strict";
import { createReadStream } from "node:fs";
import { test } from "node:test";
import { Host } from "envhost";
import { given } from "./support.js";

test("an image is built from a tar stream, and its container tells its usage", async () => {
  await using host = await Host.start(given.settings);
  const image = await host.buildImage(createReadStream(given.context));
  console.log(`built ${image}`);
  await using env = await host.create({ image, memory: "64MiB" });
  assert.equal((await env.execute("cat /mark")).stdout, given.mark);
  assert.equal((await env.usage()).memoryLimitBytes, 64 * 1024 * 1024);
});
