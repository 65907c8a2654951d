// What the tests share. pytest compiles them against the installed package, and runs them there.

import { mkdtempSync, realpathSync } from "node:fs";
import { setTimeout } from "node:timers/promises";

/** What pytest has set up for this run. */
export const given = JSON.parse(process.env.GIVEN ?? "{}");

/** A new folder in the current one, which pytest removes. */
export function newFolder(): string {
  return realpathSync(mkdtempSync("folder-"));
}

export async function waitUntil(condition: () => unknown): Promise<void> {
  const deadline = Date.now() + 30_000;
  while (!(await condition())) {
    if (Date.now() > deadline) throw new Error(`never true: ${condition}`);
    await setTimeout(10);
  }
}

export function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
