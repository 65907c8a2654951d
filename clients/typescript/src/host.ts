// A server with its environments.

import { environmentPath } from "./calls.js";
import { Environment } from "./environment.js";
import { PrivateHost, type StartOptions } from "./private-host.js";
import type { Settings } from "./settings.js";
import type { Abortable, Bytes, Token } from "./shapes.js";
import { Transport } from "./transport.js";
import { fetchJson, piecesOf, post, segment } from "./wire.js";

/** docs/reference/server.md explains each. */
export interface CreateOptions extends Abortable {
  pipeline?: string;
  image?: string;
  workingDir?: string;
  env?: Record<string, string>;
  memory?: number | string;
  cpus?: number;
  allow?: string[];
  labels?: Record<string, string>;
  /** The environment is deleted this long after it is ready. */
  timeoutMs?: number;
}

export class Host implements AsyncDisposable {
  /** @internal */
  readonly transport: Transport;
  readonly #process?: PrivateHost;

  private constructor(transport: Transport, process?: PrivateHost) {
    this.transport = transport;
    this.#process = process;
  }

  /** Starts a private host. `config` is a TOML file's path, or an object of what one would hold. */
  static async start(config?: string | Settings, options: StartOptions = {}): Promise<Host> {
    const started = await PrivateHost.start(config, options);
    return new Host(started.transport, started);
  }

  /** Uses a running `envhost serve`. `ca` is PEM text that replaces the usual certificates. */
  static async connect(
    url: string,
    token: string,
    { ca, signal }: { ca?: string } & Abortable = {},
  ): Promise<Host> {
    const host = new Host(new Transport(url, token, ca));
    try {
      await host.list({ signal });
    } catch (error) {
      await host.close();
      throw error;
    }
    return host;
  }

  get url(): string {
    return this.transport.url;
  }

  get token(): string {
    return this.transport.token;
  }

  /** A new environment, with a workspace of its own. */
  async create({ signal, ...body }: CreateOptions = {}): Promise<Environment> {
    const request = post("/environments", body, { signal });
    const { id } = await fetchJson<{ id: string }>(this.transport, request);
    return new Environment(this, id, "environment");
  }

  /** The id "default" is the environment that works in the configured workspace itself. */
  async get(id: string, { signal }: Abortable = {}): Promise<Environment> {
    await fetchJson(this.transport, { method: "GET", path: environmentPath(id), signal });
    return new Environment(this, id, "nothing");
  }

  /** Oldest first. With `labels`, only the environments that have them all. */
  async list(
    options: { labels?: Record<string, string> } & Abortable = {},
  ): Promise<Environment[]> {
    const query = new URLSearchParams();
    for (const pair of Object.entries(options.labels ?? {})) query.append("label", pair.join("="));
    const { environments } = await fetchJson<{ environments: { id: string }[] }>(this.transport, {
      method: "GET",
      path: `/environments?${query}`,
      signal: options.signal,
    });
    return environments.map(({ id }) => new Environment(this, id, "nothing"));
  }

  /** Builds a tar stream of a Dockerfile's folder, and returns the image's name for `create`. */
  async buildImage(
    context: Bytes,
    options: { dockerfile?: string; pipeline?: string; force?: boolean } & Abortable = {},
  ): Promise<string> {
    const { dockerfile = "Dockerfile", pipeline = "default", force = false, signal } = options;
    const { image } = await fetchJson<{ image: string }>(this.transport, {
      method: "POST",
      path: `/images?${new URLSearchParams({ dockerfile, pipeline, force: String(force) })}`,
      headers: { "Content-Type": "application/x-tar" },
      body: piecesOf(context),
      signal,
    });
    return image;
  }

  /** A token for one environment's id, or for the environments that a tenant creates. */
  async createToken(scope: { environment: string } | { tenant: string }): Promise<Token> {
    return fetchJson(this.transport, post("/tokens", scope));
  }

  async revokeToken(id: string): Promise<void> {
    const path = `/tokens/${segment(id, "a token's id")}`;
    await fetchJson(this.transport, { method: "DELETE", path });
  }

  /** Ends a private host with all its environments. A server goes on. */
  async close(): Promise<void> {
    this.transport.close();
    await this.#process?.end();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
