// An environment with a private host all to itself.

import { Environment } from "./environment.js";
import { UnavailableError } from "./errors.js";
import { Host } from "./host.js";
import { refuseIdleTables, refuseUnknownOptions, type Settings } from "./settings.js";
import type { Logger } from "./shapes.js";

export interface EnvironmentOptions {
  /** What stands in front of the backend. The default is ["pdf", "checkpoint"]. */
  middleware?: readonly string[];
  /** Settings other than the backend's. A table for a plugin that is not in use is an error. */
  tables?: Settings;
  /** The history's name. */
  session?: string;
  logger?: Logger;
}

/**
 * Starts a private host with one backend, whose table of settings is `settings`. With a `workspace`
 * there, it works in that folder. With none it starts empty, and its files go when it closes.
 */
export async function createEnvironment(
  type: "local" | "docker" | "e2b" | "kubernetes" | (string & {}) = "local",
  settings: Settings = {},
  options: EnvironmentOptions = {},
): Promise<Environment> {
  const { middleware = ["pdf", "checkpoint"], tables = {}, session, logger, ...others } = options;
  refuseUnknownOptions(others, "middleware, tables, session and logger");
  const pipeline = [...middleware, type];
  refuseIdleTables(tables, pipeline);
  const table = { ...(tables[type] as Settings | undefined), ...settings };
  // A sandbox's workspace is no folder of this machine, so it shares no history with others.
  const workspace = type === "e2b" ? undefined : (table.workspace as string | undefined);
  if (workspace !== undefined) delete table.workspace;

  const config = { ...tables, pipeline, [type]: table };
  const host = await Host.start(config, { workspace, session, logger });
  try {
    const { id } = await (workspace === undefined ? host.create() : host.get("default"));
    const environment = new Environment(host, id, "host");
    if (workspace !== undefined) {
      const { status, message } = await environment.status();
      if (status === "error")
        throw new UnavailableError(`the environment did not start: ${message}`);
    }
    return environment;
  } catch (error) {
    await host.close();
    throw error;
  }
}
