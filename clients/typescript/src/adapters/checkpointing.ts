// Sessions of checkpoints. The host takes a checkpoint before each change anyway, so the wrapper
// only files its calls under a session. It does that by a prefix on their execution ids, because a
// host's own session is fixed at its start and several wrappers may share one adapter.

import type { Environment } from "../environment.js";
import { InvalidArgumentError } from "../errors.js";
import type { Connection } from "./connection.js";
import { HostedAdapter } from "./hosted.js";
import type { EnvhostAdapter, ExecutionAdapter } from "./interface.js";

type Rest<Method extends keyof ExecutionAdapter> =
  Parameters<ExecutionAdapter[Method]> extends [string, ...infer Others] ? Others : never;

const TAGGED = /^session:("(?:[^"\\]|\\["\\bfnrt]|\\u[0-9a-f]{4})*"):(.*)$/s;

/** @internal */
export function tagged(sessionId: string, executionId: string): string {
  return `session:${JSON.stringify(sessionId)}:${executionId}`;
}

/** @internal The session that a recorded execution id names, and the id that its caller gave. */
export function untagged(recorded: string): { sessionId?: string; executionId: string } {
  const [, session, executionId = recorded] = TAGGED.exec(recorded) ?? [];
  return { sessionId: session && JSON.parse(session), executionId };
}

/** @internal */
export function connectionOf(adapter: ExecutionAdapter): Connection {
  if (adapter instanceof HostedAdapter || adapter instanceof CheckpointingExecutionAdapter) {
    return adapter.connection;
  }
  throw new InvalidArgumentError(
    "checkpoints need one of envhost's adapters, or a subclass of one; to work somewhere else, " +
      "write a backend plugin",
  );
}

export class CheckpointingExecutionAdapter implements EnvhostAdapter {
  /** @internal */
  readonly connection: Connection;
  readonly sessionId: string;
  readonly #inner: ExecutionAdapter;
  readonly #repoRoot: string;
  #isCovered = false;

  constructor(inner: ExecutionAdapter, repoRoot: string, sessionId: string) {
    if (typeof sessionId !== "string" || !sessionId) {
      throw new InvalidArgumentError("sessionId must be text that is not empty");
    }
    this.connection = connectionOf(inner);
    this.connection.suggestRoot(repoRoot);
    this.sessionId = sessionId;
    this.#inner = inner;
    this.#repoRoot = repoRoot;
  }

  async executeCommand(executionId: string, ...rest: Rest<"executeCommand">) {
    return this.#inner.executeCommand(await this.#admit(executionId), ...rest);
  }

  async writeFile(executionId: string, ...rest: Rest<"writeFile">) {
    return this.#inner.writeFile(await this.#admit(executionId), ...rest);
  }

  async editFile(executionId: string, ...rest: Rest<"editFile">) {
    return this.#inner.editFile(await this.#admit(executionId), ...rest);
  }

  readFile(executionId: string, ...rest: Rest<"readFile">) {
    return this.#inner.readFile(executionId, ...rest);
  }

  ls(executionId: string, ...rest: Rest<"ls">) {
    return this.#inner.ls(executionId, ...rest);
  }

  environment(): Promise<Environment> {
    return this.connection.environment();
  }

  /** Closes the inner adapter. */
  close(): Promise<void> {
    return this.connection.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** Refuses a change unless checkpoints cover `repoRoot`, since it could not be taken back. */
  async #admit(executionId: string): Promise<string> {
    if (!this.#isCovered) await this.connection.locate(this.#repoRoot);
    this.#isCovered = true;
    // Of nested wrappers, the outermost names the session.
    return untagged(executionId).sessionId ? executionId : tagged(this.sessionId, executionId);
  }
}
