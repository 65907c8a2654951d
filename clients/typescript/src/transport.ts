// One HTTP exchange with a host. A connection that ends early cancels its call.

import type { ClientRequest, IncomingMessage } from "node:http";
import { Connections, cut } from "./connections.js";
import { errorFrom, InvalidArgumentError, UnavailableError } from "./errors.js";
import type { Abortable } from "./shapes.js";

const CONNECT_TIMEOUT_MS = 30_000;
const LONGEST_ERROR_BYTES = 1024 * 1024;

export interface Request extends Abortable {
  method: "GET" | "POST" | "DELETE";
  /** Under /v1, with any query. */
  path: string;
  headers?: Record<string, string>;
  body?: string | AsyncIterable<Uint8Array>;
  /** A request in the background does not keep the program from exiting. */
  inBackground?: boolean;
}

function parseUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search) {
    throw new InvalidArgumentError("the server's URL must be like http://127.0.0.1:7464");
  }
  return url;
}

async function upload(request: ClientRequest, body: AsyncIterable<Uint8Array>): Promise<void> {
  let resume = () => {};
  request.on("drain", () => resume()).on("close", () => resume());
  for await (const piece of body) {
    if (!request.destroyed && !request.write(piece)) {
      await new Promise<void>((resolve) => {
        resume = resolve;
      });
    }
    if (request.destroyed) return;
  }
  request.end();
}

export class Transport {
  readonly url: string;
  readonly #token: string;
  readonly #connections: Connections;
  readonly #stoppers = new Set<(reason: unknown) => void>();
  #isClosed = false;

  constructor(url: string, token: string, ca?: string) {
    const parsed = parseUrl(url);
    if (typeof token !== "string" || !/^[!-~]+$/.test(token)) {
      throw new InvalidArgumentError("the token must be ASCII with no space or line break");
    }
    this.url = parsed.origin + parsed.pathname.replace(/\/+$/, "");
    this.#token = token;
    this.#connections = new Connections(parsed, ca);
  }

  get token(): string {
    return this.#token;
  }

  get isClosed(): boolean {
    return this.#isClosed;
  }

  /** Yields the answer's body as it arrives, while the request's body may still be going out. */
  async *send(call: Request): AsyncGenerator<Uint8Array, void> {
    const { signal, body } = call;
    // The caller may block right after this call, and a connection chosen before that could go stale.
    await Promise.resolve();
    signal?.throwIfAborted();
    if (this.#isClosed) {
      throw new UnavailableError("this host has been closed; start or connect to another");
    }
    const request = this.#connections.request(new URL(`${this.url}/v1${call.path}`), {
      method: call.method,
      headers: { ...call.headers, Authorization: `Bearer ${this.#token}` },
    });
    const answer = new Promise<IncomingMessage>((resolve, reject) => {
      request.on("response", resolve).on("error", reject);
    });
    // The reason for which this side ended the exchange takes the place of the socket's error.
    let stopped: { reason: unknown } | undefined;
    const stop = (reason: unknown) => {
      stopped ??= { reason };
      cut(request);
    };
    const abort = () => stop(signal?.reason);
    signal?.addEventListener("abort", abort);
    this.#stoppers.add(stop);
    const hasConnected = this.#watchConnecting(request, call, stop);
    if (typeof body === "object") upload(request, body).catch(stop);
    else request.end(body);

    let response: IncomingMessage | undefined;
    try {
      response = await answer;
      const status = response.statusCode ?? 0;
      if (status >= 300) stop(await this.#refusal(response));
      else yield* response.iterator({ destroyOnReturn: false });
      if (stopped) throw stopped.reason;
    } catch (problem) {
      throw stopped ? stopped.reason : this.#loss(problem as Error, hasConnected());
    } finally {
      signal?.removeEventListener("abort", abort);
      this.#stoppers.delete(stop);
      if (!response?.readableEnded || !request.writableEnded) cut(request);
    }
  }

  /** Fails the calls that are in flight, and refuses new ones. */
  close(): void {
    this.#isClosed = true;
    for (const stop of this.#stoppers) {
      const error = new UnavailableError("this host was closed during the call");
      stop(Object.assign(error, { details: { mayHaveRun: true } }));
    }
    this.#connections.close();
  }

  #watchConnecting(request: ClientRequest, call: Request, stop: (reason: unknown) => void) {
    let hasConnected = false;
    const timer = setTimeout(() => {
      const advice = "check the URL and any firewall before it";
      const limit = `${CONNECT_TIMEOUT_MS / 1000} s`;
      stop(new UnavailableError(`cannot connect to ${this.url} within ${limit}; ${advice}`));
    }, CONNECT_TIMEOUT_MS).unref();
    const note = () => {
      hasConnected = true;
      clearTimeout(timer);
    };
    request.on("close", () => clearTimeout(timer));
    request.on("socket", (socket) => {
      if (call.inBackground) socket.unref();
      if (request.reusedSocket) note();
      else socket.once("encrypted" in socket ? "secureConnect" : "connect", note);
    });
    return () => hasConnected;
  }

  #loss(cause: Error, mayHaveRun: boolean): UnavailableError {
    const why = cause.message || (cause as NodeJS.ErrnoException).code;
    const what = mayHaveRun ? "no whole answer from" : "cannot connect to";
    const error = new UnavailableError(`${what} ${this.url}: ${why}`, { cause });
    return Object.assign(error, { details: { mayHaveRun } });
  }

  async #refusal(response: IncomingMessage): Promise<Error> {
    let text = "";
    for await (const piece of response.setEncoding("utf8")) {
      text += piece;
      if (text.length > LONGEST_ERROR_BYTES) break;
    }
    return (
      errorFrom(parseJson(text)) ??
      new UnavailableError(`${this.url} answered ${response.statusCode}, and not as envhost does`)
    );
  }
}

/** Gives undefined for text that is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
