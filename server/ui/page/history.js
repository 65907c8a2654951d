// The part of an environment's timeline that the page has loaded, kept up to date.
import { call } from "./api.js";
import { isOutside, isPrompt, isReversal } from "./entry.js";

const pageSize = 50;

/** @typedef {{prompt?: Entry, steps: Entry[]}} Turn */

export class History {
  /** @type {Entry[]} newest first */
  entries = [];
  /** @type {number | undefined} where older entries go on */
  next;
  /** @type {string | undefined} */
  version;
  /** Loads run one after another, so that none overwrites a later one's entries. */
  #queue = Promise.resolve(false);

  /**
   * @param {string} environment
   * @param {{search?: string, paths?: string[]}} filter
   */
  constructor(environment, filter) {
    this.environment = environment;
    this.filter = filter;
  }

  /** @param {object} values */
  #read(values) {
    return call(this.environment, "read_timeline", { ...this.filter, limit: pageSize, ...values });
  }

  /** @param {() => Promise<boolean>} load */
  #inTurn(load) {
    this.#queue = this.#queue.then(load, load);
    return this.#queue;
  }

  /** Resolves to whether anything has changed. */
  refresh() {
    return this.#inTurn(async () => {
      let page = await this.#read({ unlessVersion: this.version });
      if (page.version === this.version) return false;
      const newest = this.entries[0]?.sequence ?? 0;
      // An undo changes the step that it took back, which may be far down. So may a step that ends.
      const mayChangeOlder =
        page.entries.some((one) => one.sequence > newest && isReversal(one)) ||
        this.entries.some((one) => one.running && one.sequence < (page.next ?? 0));
      if (mayChangeOlder && this.entries.length > pageSize) {
        page = await this.#read({ limit: Math.min(1000, this.entries.length + pageSize) });
      }
      const end = page.next ?? 0;
      const older = mayChangeOlder || end > newest + 1 ? [] : this.entries;
      const kept = older.filter((entry) => entry.sequence < end);
      this.entries = [...page.entries, ...kept];
      this.next = kept.length > 0 ? this.next : page.next;
      this.version = page.version;
      return true;
    });
  }

  loadOlder() {
    return this.#inTurn(async () => {
      if (this.next === undefined) return false;
      const page = await this.#read({ before: this.next });
      this.entries.push(...page.entries);
      this.next = page.next;
      return true;
    });
  }

  /** @param {number} sequence */
  async find(sequence) {
    const loaded = this.entries.find((entry) => entry.sequence === sequence);
    if (loaded) return loaded;
    const page = await call(this.environment, "read_timeline", { before: sequence + 1, limit: 1 });
    return page.entries.find((entry) => entry.sequence === sequence);
  }

  /**
   * A conversation's step goes under that conversation's latest prompt, and any other step under
   * its session's, as an undo of the turn sees them. The newest turn comes first.
   * @returns {Turn[]}
   */
  turns() {
    if (this.filter.search || this.filter.paths) return [{ steps: this.entries }];
    /** @type {Map<string, Turn>} */
    const open = new Map();
    /** @type {Set<Turn>} by their latest entries */
    const turns = new Set();
    /** @type {Turn | undefined} */
    let last;
    for (const entry of this.entries.toReversed()) {
      const own = entry.client?.startsWith("hook:") ? entry.client : "";
      if (isPrompt(entry)) {
        last = { prompt: entry, steps: [] };
        open.set(`${entry.session}/${own}`, last).set(`${entry.session}/`, last);
      } else {
        const turn = isOutside(entry) ? last : open.get(`${entry.session}/${own}`);
        last = turn ?? (last && !last.prompt ? last : { steps: [] });
        last.steps.unshift(entry);
      }
      turns.delete(last);
      turns.add(last);
    }
    return [...turns].reverse();
  }
}
