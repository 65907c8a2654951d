// Lists and restores the checkpoints that an adapter's calls have left.

import { NotFoundError } from "../errors.js";
import { CheckpointingExecutionAdapter, connectionOf, tagged, untagged } from "./checkpointing.js";
import type { ExecutionAdapter } from "./interface.js";

export interface CheckpointMetadata {
  sessionId: string;
  toolExecutionId: string;
  /** "writeFile", "editFile", "bash", or else the name of envhost's operation. */
  reason: string;
  summary: string;
  timestamp: string;
}

/** The workspace as it was just before one call. */
export interface CheckpointInfo {
  /** Checkpoints with no change between them share it. */
  sha: string;
  metadata: CheckpointMetadata;
}

const REASONS = new Map([
  ["write_file", "writeFile"],
  ["edit_file", "editFile"],
  ["execute_command", "bash"],
]);

/** A session's checkpoints, and whether they are recorded under its name. */
async function historyOf(sessionId: string, adapter: ExecutionAdapter) {
  const environment = await connectionOf(adapter).environment();
  const all = (await environment.listCheckpoints())
    .filter(({ operation }) => operation !== "outside")
    .map((each) => ({ ...each, ...untagged(each.executionId) }));
  // An adapter that was given no session answers for its own calls under any name that is free.
  const isNamed =
    adapter instanceof CheckpointingExecutionAdapter ||
    all.some((each) => each.sessionId === sessionId);
  const own = all.filter((each) => each.sessionId === (isNamed ? sessionId : undefined));
  return { environment, own, isNamed };
}

export const CheckpointManager = {
  /** Oldest first. */
  async list(sessionId: string, adapter: ExecutionAdapter): Promise<CheckpointInfo[]> {
    const { own } = await historyOf(sessionId, adapter);
    return own.reverse().map(({ id, executionId, operation, summary, time }) => ({
      sha: id,
      metadata: {
        sessionId,
        toolExecutionId: executionId,
        reason: REASONS.get(operation) ?? operation,
        summary,
        timestamp: time,
      },
    }));
  },

  /** Puts `repoPath`, the workspace or a folder in it, back. The present is saved first. */
  async restore(
    sessionId: string,
    sha: string,
    adapter: ExecutionAdapter,
    repoPath: string,
  ): Promise<void> {
    const folder = await connectionOf(adapter).locate(repoPath);
    const { environment, own, isNamed } = await historyOf(sessionId, adapter);
    if (!/^[0-9a-f]{4,}$/.test(sha) || !own.some(({ id }) => id.startsWith(sha))) {
      throw new NotFoundError(
        `the session "${sessionId}" has no checkpoint "${sha}"; take a sha from CheckpointManager.list`,
      );
    }
    await environment.restoreCheckpoint(sha, {
      paths: folder ? [folder] : undefined,
      executionId: isNamed ? tagged(sessionId, "restore") : "restore",
    });
  },
};
