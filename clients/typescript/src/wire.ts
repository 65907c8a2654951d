// The bodies of requests and answers.

import { Readable } from "node:stream";
import { errorFrom, InvalidArgumentError, UnavailableError } from "./errors.js";
import type { Abortable, Bytes } from "./shapes.js";
import { parseJson, type Request, type Transport } from "./transport.js";

export type OnText = (text: string) => unknown;

/** A name as one segment of a URL's path. */
export function segment(name: string, what: string): string {
  // A URL resolves "." and "..", however they are escaped.
  if (typeof name !== "string" || /^\.*$|\p{Surrogate}/u.test(name)) {
    throw new InvalidArgumentError(`${JSON.stringify(name)} is not ${what}`);
  }
  return encodeURIComponent(name);
}

// JSON.stringify would silently turn these values into null or {}.
function refuseLoss(name: string, value: unknown): unknown {
  if (typeof value === "number" && !Number.isFinite(value)) {
    throw new TypeError(`${name} is ${value}; give a finite number`);
  }
  if (value instanceof Map || value instanceof Set) {
    throw new TypeError(`${name} is a ${value.constructor.name}; give a plain object or an array`);
  }
  return value;
}

function toJson(args: object): string {
  try {
    return JSON.stringify(args, refuseLoss);
  } catch (problem) {
    const why = (problem as Error).message;
    throw new InvalidArgumentError(`the arguments cannot be sent as JSON: ${why}`);
  }
}

const usedStreams = new WeakSet<object>();

/** A stream that is read again gives nothing or only its rest, which would pass for all the data. */
function claim(data: Bytes): void {
  if (usedStreams.has(data) || (data instanceof Readable && data.readableEnded)) {
    throw new InvalidArgumentError("this stream has been read already; open a new one");
  }
  if ("next" in data || "pipe" in data || "getReader" in data) usedStreams.add(data);
}

export async function* piecesOf(data: Bytes, head = ""): AsyncGenerator<Uint8Array> {
  const advice = "encode text with TextEncoder, or open the stream with no encoding";
  const source: Partial<Iterable<unknown> & AsyncIterable<unknown>> | null = data;
  if (typeof data !== "object" || !(source?.[Symbol.iterator] || source?.[Symbol.asyncIterator])) {
    throw new InvalidArgumentError(`the data must be a Uint8Array or a stream of them; ${advice}`);
  }
  claim(data);
  const pieces = (async function* () {
    yield* data instanceof Uint8Array ? [data] : data;
  })();
  // A stream reports an error only to a reader that has begun, so reading begins before sending.
  let next = pieces.next();
  next.catch(() => {});
  try {
    if (head) yield new TextEncoder().encode(head);
    for (let piece = await next; !piece.done; piece = await next) {
      if (!(piece.value instanceof Uint8Array)) {
        throw new InvalidArgumentError(
          `the data yields ${typeof piece.value}, not bytes; ${advice}`,
        );
      }
      // A source may fill the same buffer again while this piece still waits to be sent.
      yield piece.value === data ? piece.value : new Uint8Array(piece.value);
      next = pieces.next();
    }
  } finally {
    await pieces.return();
  }
}

export interface Sending extends Abortable {
  /** The operation's byte stream. */
  input?: Bytes;
  accept?: string;
}

export function post(path: string, args: object, sending: Sending = {}): Request {
  const { input, signal, accept = "application/json" } = sending;
  const text = toJson(args);
  if (input === undefined) {
    const headers = { Accept: accept, "Content-Type": "application/json" };
    return { method: "POST", path, headers, body: text, signal };
  }
  const headers = {
    Accept: accept,
    "Content-Type": "application/octet-stream",
    "Envhost-Arguments-Length": String(Buffer.byteLength(text)),
  };
  return { method: "POST", path, headers, body: piecesOf(input, text), signal };
}

export async function gather(stream: AsyncIterable<Uint8Array>): Promise<Uint8Array> {
  const pieces = [];
  for await (const piece of stream) pieces.push(piece);
  const { buffer, byteOffset, length } = Buffer.concat(pieces);
  return new Uint8Array(buffer, byteOffset, length);
}

export async function fetchJson<T>(transport: Transport, request: Request): Promise<T> {
  const text = new TextDecoder().decode(await gather(transport.send(request)));
  const answer = parseJson(text || "{}");
  if (typeof answer !== "object" || answer === null) {
    throw new UnavailableError(`${transport.url} did not answer as envhost does`);
  }
  return answer as T;
}

async function* linesOf(stream: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let unfinished = "";
  for await (const piece of stream) {
    const [first, ...more] = decoder.decode(piece, { stream: true }).split("\n");
    unfinished += first;
    for (const part of more) {
      yield unfinished;
      unfinished = part;
    }
  }
}

/** Waits for what a listener returned, unless the call is aborted first. */
async function waitFor(returned: unknown, signal?: AbortSignal): Promise<void> {
  let abort = () => {};
  const aborted = new Promise<void>((resolve) => {
    abort = resolve;
  });
  if (signal?.aborted) abort();
  signal?.addEventListener("abort", abort);
  try {
    await Promise.race([returned, aborted]);
  } finally {
    signal?.removeEventListener("abort", abort);
  }
  signal?.throwIfAborted();
}

/** Reads a call's server-sent events, to its result. The host gives each one line of data. */
export async function readLive<T>(
  stream: AsyncIterable<Uint8Array>,
  listeners: { stdout?: OnText; stderr?: OnText },
  signal?: AbortSignal,
): Promise<T> {
  let event = "";
  let result: T | undefined;
  for await (const line of linesOf(stream)) {
    if (line.startsWith("event:")) event = line.slice("event:".length).trim();
    if (!line.startsWith("data:")) continue;
    const data = JSON.parse(line.slice("data:".length));
    if (event === "error") throw errorFrom(data);
    if (event === "result") result = data;
    if (event === "stdout" || event === "stderr") {
      await waitFor(listeners[event]?.(data.text), signal);
    }
  }
  if (result) return result;
  const error = new UnavailableError("the host's answer ended before the call's result");
  throw Object.assign(error, { details: { mayHaveRun: true } });
}
