// Any operation of one environment. The named methods are built on these.

import type { Operations } from "./operations.js";
import type { Abortable, Bytes } from "./shapes.js";
import type { Transport } from "./transport.js";
import { fetchJson, post, segment } from "./wire.js";

export type Name = keyof Operations;
export type Arguments<N extends Name> = Operations[N]["arguments"];
export type Result<N extends Name> = Operations[N]["result"];

/** An operation's arguments, without those that a method takes by position or sets itself. */
export type Options<N extends Name, Taken extends keyof Arguments<N> = never> = Omit<
  Arguments<N>,
  Taken
> &
  Abortable;

export interface CallOptions extends Abortable {
  /** The byte stream of an operation that takes one. */
  input?: Bytes;
}

type CallParameters<N extends string> = N extends Name
  ? Partial<Arguments<N>> extends Arguments<N>
    ? [args?: Arguments<N>, options?: CallOptions]
    : [args: Arguments<N>, options?: CallOptions]
  : [args?: Record<string, unknown>, options?: CallOptions];

type Listing = "list_files" | "find_files" | "search_files" | "list_checkpoints";

export function environmentPath(id: string): string {
  return `/environments/${segment(id, "an environment's id")}`;
}

export class Calls {
  readonly id: string;
  /** @internal */
  protected readonly transport: Transport;

  /** @internal */
  constructor(transport: Transport, id: string) {
    this.id = id;
    this.transport = transport;
  }

  /** Calls any operation by its own names. A plugin's operation has loose types. */
  call<N extends Name | (string & {})>(
    operation: N,
    ...rest: CallParameters<N>
  ): Promise<N extends Name ? Result<N> : Record<string, unknown>>;
  async call(operation: string, args: object = {}, options: CallOptions = {}): Promise<unknown> {
    return fetchJson(this.transport, post(this.pathOf(operation), args, options));
  }

  /** The bytes that an operation gives. The call starts at the first read, and leaving cancels it. */
  stream<N extends Name | (string & {})>(
    operation: N,
    ...rest: CallParameters<N>
  ): AsyncGenerator<Uint8Array, void>;
  async *stream(operation: string, args: object = {}, options: CallOptions = {}) {
    const accept = "application/octet-stream";
    yield* this.transport.send(post(this.pathOf(operation), args, { ...options, accept }));
  }

  /** @internal */
  protected pathOf(operation: string): string {
    return `${environmentPath(this.id)}/${segment(operation, "an operation's name")}`;
  }

  /** @internal For a method whose options hold both arguments and a signal. */
  protected async invoke<N extends Name>(
    operation: N,
    { signal, ...args }: Partial<Arguments<N>> & Abortable,
    input?: Bytes,
  ): Promise<Result<N>> {
    return fetchJson(this.transport, post(this.pathOf(operation), args, { signal, input }));
  }

  /** @internal Joins a listing's pages, up to `limit` items. */
  protected async allOf<N extends Listing, Item>(
    operation: N,
    options: Arguments<N> & Abortable,
    itemsOf: (page: Result<N>) => Item[],
  ): Promise<Item[]> {
    let items: Item[] = [];
    for (;;) {
      const offset = (options.offset ?? 0) + items.length;
      const limit = options.limit === undefined ? undefined : options.limit - items.length;
      const page = (await this.invoke<Listing>(operation, {
        ...options,
        offset,
        limit,
      } as Options<Listing>)) as Result<N>;
      items = items.concat(itemsOf(page));
      if (!page.hasMore || !itemsOf(page).length || items.length === options.limit) return items;
    }
  }
}
