// One workspace with its processes and history: its life, its forks and its events.

import { environmentPath, type Options } from "./calls.js";
import { CancelledError, NotFoundError, UnavailableError } from "./errors.js";
import { History } from "./history.js";
import type { Host } from "./host.js";
import type * as op from "./operations.js";
import type { Abortable, EnvironmentEvent, Origin, StatusEvent } from "./shapes.js";
import { fetchJson, post } from "./wire.js";

const EVENT_WAIT_MS = 60_000;

/** What `close` ends: the whole host, this environment, or nothing if it was only looked up. */
type Ownership = "host" | "environment" | "nothing";

export interface ForkOptions extends Abortable {
  /** By default the forks hold the live workspace. */
  checkpoint?: string;
  pipeline?: string;
  count?: number;
  labels?: Record<string, string>;
  timeoutMs?: number;
}

export interface Subscription extends Disposable {
  cancel(): void;
  /** Resolves on `cancel` or at the environment's end, and rejects with what the listener throws. */
  done: Promise<void>;
}

export class Environment extends History implements AsyncDisposable {
  readonly host: Host;
  /** Set on an environment that `fork` returned. */
  readonly origin?: Origin;
  #owns: Ownership;

  /** @internal */
  constructor(host: Host, id: string, owns: Ownership, origin?: Origin) {
    super(host.transport, id);
    this.host = host;
    this.origin = origin;
    this.#owns = owns;
  }

  status(options: Options<"environment_status"> = {}): Promise<op.EnvironmentStatusResult> {
    return this.invoke("environment_status", options);
  }

  /** What a container or pod uses, and its limits. */
  usage(options: Options<"environment_usage"> = {}): Promise<op.EnvironmentUsageResult> {
    return this.invoke("environment_usage", options);
  }

  start(options: Options<"start_environment"> = {}): Promise<op.StartEnvironmentResult> {
    return this.invoke("start_environment", options);
  }

  stop(options: Options<"stop_environment"> = {}): Promise<op.StopEnvironmentResult> {
    return this.invoke("stop_environment", options);
  }

  /** New environments with this one's files. There is always at least one. */
  async fork({ signal, ...body }: ForkOptions = {}): Promise<[Environment, ...Environment[]]> {
    type Answer = Origin & { environments: { id: string }[] };
    const request = post(this.pathOf("fork"), body, { signal });
    const { environments, ...origin } = await fetchJson<Answer>(this.transport, request);
    const forks = environments.map(
      ({ id }) => new Environment(this.host, id, "environment", origin),
    );
    return forks as [Environment, ...Environment[]];
  }

  /** Brings a fork's changes in, as one step. Rejects with ConflictError if it cannot. */
  async merge(
    fork: Environment | string,
    { signal, ...body }: { force?: boolean; dryRun?: boolean } & Abortable = {},
  ): Promise<op.UndoResult> {
    const from = typeof fork === "string" ? fork : fork.id;
    return fetchJson(this.transport, post(this.pathOf("merge"), { ...body, from }, { signal }));
  }

  /** The kept events with a higher `sequence` than `after`, and then each new one. */
  events(options: { after?: number } & Abortable = {}): AsyncGenerator<EnvironmentEvent, void> {
    return this.#events(options, false);
  }

  /** Reports each status so far and to come. It does not keep the program from exiting. */
  onStatus(listener: (event: StatusEvent) => unknown): Subscription {
    const controller = new AbortController();
    const cancel = () => controller.abort();
    return { cancel, [Symbol.dispose]: cancel, done: this.#report(listener, controller.signal) };
  }

  /** Ends its processes, and removes the files and history that the host made for it. */
  async delete(): Promise<void> {
    await fetchJson(this.transport, { method: "DELETE", path: environmentPath(this.id) });
    if (this.#owns === "environment") this.#owns = "nothing";
  }

  /** Ends what this object began. An environment that was only looked up goes on. */
  async close(): Promise<void> {
    if (this.#owns === "host") return this.host.close();
    if (this.#owns === "nothing" || this.transport.isClosed) return;
    await this.delete().catch((error) => {
      if (!(error instanceof NotFoundError)) throw error;
    });
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async *#events({ after = 0, signal }: { after?: number } & Abortable, inBackground: boolean) {
    for (;;) {
      const sent = post(this.pathOf("wait_events"), { after, waitMs: EVENT_WAIT_MS }, { signal });
      const page = await fetchJson<op.WaitEventsResult>(this.transport, { ...sent, inBackground });
      for (const event of page.events) {
        signal?.throwIfAborted();
        yield event as EnvironmentEvent;
      }
      after = page.nextAfter;
    }
  }

  async #report(listener: (event: StatusEvent) => unknown, signal: AbortSignal): Promise<void> {
    const endings = [CancelledError, NotFoundError, UnavailableError];
    const events = this.#events({ signal }, true);
    for (;;) {
      const next = await events.next().catch((error) => {
        if (!signal.aborted && !endings.some((kind) => error instanceof kind)) throw error;
      });
      if (!next || next.done) return;
      if (next.value.type === "environment_status") await listener(next.value as StatusEvent);
    }
  }
}
