// Makes the adapter that a type names.

import { InvalidArgumentError } from "../errors.js";
import { DockerExecutionAdapter, E2BExecutionAdapter, LocalExecutionAdapter } from "./backends.js";
import { CheckpointingExecutionAdapter } from "./checkpointing.js";
import type * as api from "./interface.js";

function adapterFor(type: string, options: api.ExecutionAdapterOptions) {
  switch (type) {
    case "local":
      return new LocalExecutionAdapter(options);
    case "docker":
      return new DockerExecutionAdapter(options.docker as api.DockerOptions, options);
    case "e2b":
      return new E2BExecutionAdapter(options.e2b?.sandboxId as string, options);
    default:
      throw new InvalidArgumentError(`there is no type "${type}"; give local, docker or e2b`);
  }
}

/** Resolves once the environment is connected, and rejects if it cannot be. */
export async function createExecutionAdapter(
  options: api.ExecutionAdapterOptions = {},
): Promise<api.ExecutionAdapterResult> {
  const { type = "docker", repoRoot, sessionId } = options;
  const inner = adapterFor(type, options);
  try {
    const environment = await inner.environment();
    if (repoRoot !== undefined) await inner.connection.locate(repoRoot);
    if (!sessionId) return { adapter: inner, type };
    const { workspace = "." } = await environment.status();
    return { adapter: new CheckpointingExecutionAdapter(inner, workspace, sessionId), type };
  } catch (error) {
    await inner.close();
    throw error;
  }
}
