// An adapter for each backend. One that cannot start fails, and never works anywhere else instead.

import { realpathSync } from "node:fs";
import path from "node:path";
import { InvalidArgumentError, NotFoundError } from "../errors.js";
import { createEnvironment } from "../sole-environment.js";
import { Connection, pathWithin } from "./connection.js";
import { HostedAdapter } from "./hosted.js";
import type { AdapterOptions, DockerOptions } from "./interface.js";

// E2B's SDK runs commands in this folder, and resolves relative paths from it.
const E2B_HOME = "/home/user";

function required(value: string | undefined, name: string, meaning: string): string {
  if (typeof value === "string" && value) return value;
  throw new InvalidArgumentError(`${name} is missing; give ${meaning}`);
}

/** The host would make a workspace that is missing, and so hide a misspelt path. */
function existing(folder: string, name: string): string {
  try {
    return realpathSync(folder);
  } catch (cause) {
    throw new NotFoundError(`${name} "${folder}" cannot be reached; give a folder that exists`, {
      cause,
    });
  }
}

/** Works on this machine, in `repoRoot` or else in the current directory. */
export class LocalExecutionAdapter extends HostedAdapter {
  constructor(options: AdapterOptions = {}) {
    const cwd = process.cwd();
    const open = async (repoRoot = cwd) => {
      const workspace = existing(path.resolve(cwd, repoRoot), "repoRoot");
      const environment = await createEnvironment(
        "local",
        { workspace },
        { logger: options.logger },
      );
      // Relative paths start where the program's own do, if that is in the workspace.
      if (pathWithin(workspace, cwd)) {
        await environment.changeDirectory(cwd).catch(async (error) => {
          await environment.close();
          throw error;
        });
      }
      return environment;
    };
    super(new Connection({ type: "local", open }, options));
  }
}

/** Works in a Compose service, and brings it up if it is down. */
export class DockerExecutionAdapter extends HostedAdapter {
  constructor(docker: DockerOptions, { logger }: Pick<AdapterOptions, "logger"> = {}) {
    const projectRoot = path.resolve(
      required(docker?.projectRoot, "docker.projectRoot", "the project's folder"),
    );
    const compose = {
      project_root: projectRoot,
      file: docker.composeFilePath ? path.resolve(docker.composeFilePath) : undefined,
      service: required(docker.serviceName, "docker.serviceName", "the Compose service to work in"),
      project: docker.projectName || undefined,
    };
    const open = async () => {
      const workspace = existing(projectRoot, "docker.projectRoot");
      return createEnvironment("docker", { workspace, compose }, { logger });
    };
    super(new Connection({ type: "docker", projectRoot, open }, { logger }));
  }
}

/** Works in an E2B sandbox that exists already, and never kills it. */
export class E2BExecutionAdapter extends HostedAdapter {
  constructor(sandboxId: string, options: AdapterOptions = {}) {
    required(sandboxId, "e2b.sandboxId", "the id of a sandbox that exists");
    const open = (workspace = E2B_HOME) =>
      createEnvironment(
        "e2b",
        { sandbox_id: sandboxId, workspace },
        { logger: options.logger, tables: { checkpoint: { allow_home: true } } },
      );
    super(new Connection({ type: "e2b", open }, options));
  }

  /** Resolves once the sandbox has been reached. */
  static async create(sandboxId: string, options?: AdapterOptions): Promise<E2BExecutionAdapter> {
    const adapter = new E2BExecutionAdapter(sandboxId, options);
    await adapter.environment();
    return adapter;
  }
}
