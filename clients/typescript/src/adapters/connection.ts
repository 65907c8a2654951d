// The private host behind an adapter: starting it, reporting its status, and ending it.

import { realpath } from "node:fs/promises";
import path from "node:path";
import { setTimeout } from "node:timers/promises";
import type { Environment } from "../environment.js";
import { InvalidArgumentError, UnavailableError } from "../errors.js";
import type { Logger, Status, StatusEvent } from "../shapes.js";
import { AgentEvents, AgentEventType } from "./events.js";
import type { AdapterOptions, ExecutionAdapterType } from "./interface.js";

const RESUBSCRIBE_PAUSE_MS = 100;

export interface Backend {
  type: ExecutionAdapterType;
  /** A folder of this machine whose path stands for the whole workspace. */
  projectRoot?: string;
  open(repoRoot: string | undefined): Promise<Environment>;
}

/** The way from `root` down to `folder`, or undefined if the folder is not in there. */
export function pathWithin(root: string, folder: string): string | undefined {
  const way = path.posix.relative(root, folder);
  return way.split("/")[0] === ".." ? undefined : way;
}

/** A folder that is about to be restored may be missing, so this resolves as much as exists. */
async function realPathOf(folder: string): Promise<string> {
  const whole = path.resolve(folder);
  return realpath(whole).catch(async () =>
    path.join(await realPathOf(path.dirname(whole)), path.basename(whole)),
  );
}

export class Connection {
  readonly #backend: Backend;
  readonly #logger?: Logger;
  #repoRoot?: string;
  #opening?: Promise<Environment>;
  #closing?: Promise<void>;
  #status?: Status;

  constructor(backend: Backend, options: AdapterOptions) {
    this.#backend = backend;
    this.#logger = options.logger;
    this.#repoRoot = options.repoRoot;
    // The start waits a moment, so that a wrapper made in the same statement can choose the folder.
    // A failure is reported as a status, and the next call tries again.
    queueMicrotask(() => this.environment().catch(() => {}));
  }

  /** Makes this folder the workspace, unless one has been chosen or the start has begun. */
  suggestRoot(repoRoot: string): void {
    if (!this.#opening) this.#repoRoot ??= repoRoot;
  }

  async environment(): Promise<Environment> {
    if (this.#closing) throw new UnavailableError("this adapter has been closed; create another");
    // The promise is stored before any listener runs, since a listener may call the adapter.
    this.#opening ??= Promise.resolve().then(() => this.#open());
    return this.#opening;
  }

  /** Where a folder is in the workspace; "" is its top. Checkpoints cover no other folder. */
  async locate(folder: string): Promise<string> {
    if (typeof folder !== "string" || !folder) {
      throw new InvalidArgumentError("the repository's path must be text that is not empty");
    }
    const environment = await this.environment();
    const { workspace = "", workingDirectory } = await environment.status();
    const { type, projectRoot } = this.#backend;
    let inside = path.posix.resolve(workingDirectory, folder);
    if (type === "local") inside = await realPathOf(folder);
    if (projectRoot) {
      const below = pathWithin(await realPathOf(projectRoot), await realPathOf(folder));
      if (below === "") return "";
      if (below && path.isAbsolute(folder)) {
        // The host translates a path of this machine by the service's mounts.
        const top = await environment.statFile(projectRoot).catch(() => undefined);
        if (top) inside = path.posix.resolve(workingDirectory, top.path, below);
      }
    }
    const way = pathWithin(type === "local" ? await realPathOf(workspace) : workspace, inside);
    if (way !== undefined) return way;
    throw new InvalidArgumentError(
      `checkpoints cover "${workspace}", and "${folder}" is not in there; give that folder as ` +
        `${projectRoot ? "projectRoot" : "repoRoot"} when you create the adapter`,
    );
  }

  close(): Promise<void> {
    this.#closing ??= (async () => {
      const environment = await this.#opening?.catch(() => undefined);
      await environment?.close();
      if (environment && this.#status !== "disconnected") this.#report("disconnected");
    })();
    return this.#closing;
  }

  async #open(): Promise<Environment> {
    this.#report("initializing");
    this.#report("connecting");
    try {
      const environment = await this.#backend.open(this.#repoRoot);
      this.#report("connected");
      void this.#follow(environment);
      return environment;
    } catch (error) {
      this.#opening = undefined;
      this.#report("error", (error as Error).message);
      throw error;
    }
  }

  async #follow(environment: Environment): Promise<void> {
    // The host's events begin with those of the start, which have been reported already.
    let reported: number | undefined;
    const relay = ({ sequence, status, message }: StatusEvent) => {
      if (reported !== undefined && sequence > reported) this.#report(status, message);
      if (reported !== undefined || status === "connected") {
        reported = Math.max(sequence, reported ?? 0);
      }
    };
    // One lost request is no reason to end a host that still answers, and its commands with it.
    do {
      await environment.onStatus(relay).done.catch(() => {});
      await setTimeout(RESUBSCRIBE_PAUSE_MS, undefined, { ref: false });
    } while (await environment.host.get(environment.id).then(Boolean, () => false));
    await environment.close();
    if (this.#closing) return;
    this.#opening = undefined;
    this.#report("error", "the host or its environment has ended; the next call starts another");
  }

  #report(status: Status, error?: string): void {
    const environmentType = this.#backend.type;
    const event = { environmentType, status, isReady: status === "connected" };
    const text = `envhost: the ${environmentType} environment's status is ${status}`;
    this.#status = status;
    try {
      this.#logger?.[status === "error" ? "error" : "info"](error ? `${text}: ${error}` : text);
      AgentEvents.emit(
        AgentEventType.ENVIRONMENT_STATUS_CHANGED,
        error ? { ...event, error } : event,
      );
    } catch (problem) {
      // A listener's fault is the program's uncaught exception, and no failure of the environment.
      queueMicrotask(() => {
        throw problem;
      });
    }
  }
}
