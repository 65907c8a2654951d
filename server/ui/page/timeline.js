// The timeline view: the list of turns and steps, beside the review of the chosen one.
import { address, go, linkTo } from "./address.js";
import { call, hasCode, poll } from "./api.js";
import { blank, button, element, fill, icon, problem, whenSeen } from "./dom.js";
import {
  chip,
  durationOf,
  hostsOf,
  iconOf,
  isOutside,
  isPrompt,
  outcomeOf,
  titleOf,
} from "./entry.js";
import { changeMark, count, moment } from "./format.js";
import { History } from "./history.js";
import { preview } from "./preview.js";
import { Review } from "./review.js";

const mostPathsInRow = 3;

/** @param {Entry} entry */
function contentOf(entry) {
  const changes = (entry.changes ?? []).slice(0, mostPathsInRow);
  const more = (entry.changeCount ?? 0) - changes.length;
  // The title or the line about git says as much.
  const listed = changes.filter(
    ({ path }) => path !== entry.summary && !(entry.git && path === ".git/"),
  );
  const facts = [
    outcomeOf(entry),
    hostsOf(entry, 2),
    !isOutside(entry) && entry.session !== "default" && chip("", entry.session),
    !!entry.lost?.length && chip("bad", icon("warning"), `${entry.lost.length} lost`),
    entry.unsure && chip("warn", "may hold others' work"),
    !isPrompt(entry) && !entry.running && !entry.step && element("span", "", "no changes"),
  ];
  return [
    element("span", "dot", iconOf(entry)),
    element(
      "div",
      "head",
      titleOf(entry),
      element("span", "when", durationOf(entry), moment(entry.time)),
    ),
    element("div", "meta", facts),
    listed.map((file) => element("div", "path", changeMark(file), element("span", "", file.path))),
    more > 0 && element("div", "path", `and ${count(more, "more path")}`),
    entry.git
      ?.slice(0, 1)
      .map((line) => element("div", "path", icon("fork"), element("span", "", line))),
  ];
}

/** @implements {View} */
export class TimelineView {
  #list = element("div", { className: "turns", role: "list", ariaLabel: "Steps" });
  #status = element("div", "status");
  #older = element("div", "older");
  #search = element("input", {
    type: "search",
    placeholder: "Search commands, prompts, files, hosts",
    ariaLabel: "Search the timeline",
    oninput: () => this.#load(),
  });
  /** @type {Map<number, {state: string, row: HTMLAnchorElement}>} by sequence, in the list's order */
  #rows = new Map();
  #loading = new AbortController();
  #isPickingEnd = false;
  /** @type {unknown} */
  #error;

  /**
   * @param {string} environment
   * @param {Fleet} fleet
   * @param {AbortSignal} signal
   */
  constructor(environment, fleet, signal) {
    this.environment = environment;
    this.signal = signal;
    this.history = new History(environment, {});
    this.review = new Review(environment, () => this.#setPicking(true));
    const redo = () => preview({ environment, operation: "redo", values: {}, verb: "Redo" });
    const redoButton = button([icon("redo"), "Redo"], redo, {
      title: "Take back the latest undo (U)",
    });
    this.element = element(
      "main",
      "timeline",
      element(
        "aside",
        "",
        element("div", "tools", this.#search, redoButton),
        this.#status,
        element("div", "scroller", this.#list, this.#older),
      ),
      this.review.element,
    );
    /** @type {Record<string, () => void>} */
    this.keys = {
      ...this.review.keys,
      j: () => this.#move(1),
      k: () => this.#move(-1),
      "/": () => this.#search.select(),
      U: redo,
      Escape: () => this.#setPicking(false),
    };
    this.watchOlder = whenSeen(this.#older, () => this.#show(this.history.loadOlder()));
    this.#load();
    // A server's environment may be asleep, and looking at its files would wake it.
    if (fleet.workspace) {
      const look = () => this.#lookForOutsideWork();
      addEventListener("focus", look, { signal });
      this.#show(this.history.refresh()).then(look);
    }
  }

  update() {
    if (address().path !== this.history.filter.paths?.[0]) this.#load();
    else this.#showChoice();
  }

  async #lookForOutsideWork() {
    if (this.history.entries.length === 0) return;
    await this.#show(
      call(this.environment, "capture_present", {}).then(() => this.history.refresh()),
    );
  }

  #load() {
    this.#loading.abort();
    this.#loading = new AbortController();
    const { path } = address();
    const search = this.#search.value.trim();
    const history = new History(this.environment, { search, paths: path ? [path] : undefined });
    this.history = history;
    const signal = AbortSignal.any([this.signal, this.#loading.signal]);
    // The pause lets a person finish typing.
    setTimeout(() => poll(1000, signal, () => this.#show(history.refresh())), search ? 150 : 0);
  }

  /** @param {Promise<boolean>} hasChanged */
  async #show(hasChanged) {
    try {
      if (!(await hasChanged) && !this.#error) return;
      this.#error = undefined;
      this.#showList();
      this.#showChoice();
    } catch (error) {
      this.#error = hasCode(error, "unsupported")
        ? 'This environment keeps no history. Add "checkpoint" to its pipeline.'
        : error;
    }
    this.#showStatus();
  }

  #showStatus() {
    const { path } = address();
    /** @param {() => void} close */
    const closer = (close) =>
      button(icon("close"), close, { className: "quiet", ariaLabel: "Close" });
    fill(
      this.#status,
      !!this.#error && problem(this.#error),
      path &&
        element(
          "p",
          "notice",
          icon("history"),
          element("span", "", "History of ", element("code", "", path)),
          closer(() => go({ path: undefined })),
        ),
      this.#isPickingEnd &&
        element(
          "p",
          "notice",
          icon("compare"),
          element("span", "", "Choose the other end"),
          button("The present", () => this.#pickEnd("now")),
          closer(() => this.#setPicking(false)),
        ),
    );
  }

  #showList() {
    const earlier = this.#rows;
    this.#rows = new Map();
    /** @param {Entry} entry */
    const rowOf = (entry) => {
      const state = JSON.stringify(entry);
      const known = earlier.get(entry.sequence);
      const row = known?.state === state ? known.row : this.#newRow(entry);
      this.#rows.set(entry.sequence, { state, row });
      return row;
    };
    const focused = document.activeElement;
    fill(
      this.#list,
      this.history
        .turns()
        .map(({ prompt, steps }) =>
          element(
            "section",
            { className: "turn", role: "listitem" },
            prompt && rowOf(prompt),
            steps.map(rowOf),
          ),
        ),
    );
    if (focused instanceof HTMLElement) focused.focus({ preventScroll: true });
    const { next, filter } = this.history;
    const isEmpty = this.#rows.size === 0 && next === undefined;
    fill(
      this.#older,
      next !== undefined && "Loading older steps…",
      isEmpty && (filter.search || filter.paths ? "No step matches." : "No steps yet."),
    );
    this.watchOlder();
  }

  /** @param {Entry} entry */
  #newRow(entry) {
    const step = String(entry.sequence);
    const kind = isPrompt(entry) ? "prompt" : isOutside(entry) ? "step outside" : "step";
    return element(
      "a",
      {
        className: `row ${kind}${entry.undone ? " undone" : ""}`,
        href: linkTo({ env: this.environment, step }),
        onclick: (event) => {
          if (event.ctrlKey || event.metaKey) return;
          event.preventDefault();
          if (event.shiftKey || this.#isPickingEnd) this.#pickEnd(step);
          else go({ step, to: undefined });
        },
      },
      contentOf(entry),
    );
  }

  /** With no step in the address, the review shows the latest change at the time of opening. */
  #chosen() {
    const { step } = address();
    const { entries } = this.history;
    const first = entries.find((entry) => entry.step) ?? entries[0];
    if (step === undefined && first) {
      window.history.replaceState(null, "", linkTo({ ...address(), step: String(first.sequence) }));
    }
    return step === undefined ? first?.sequence : Number(step);
  }

  #showChoice() {
    const chosen = this.#chosen();
    const { to, path } = address();
    const end = to === "now" ? Number.POSITIVE_INFINITY : Number(to ?? chosen);
    for (const [sequence, { row }] of this.#rows) {
      const isChosen =
        chosen !== undefined &&
        Math.min(chosen, end) <= sequence &&
        sequence <= Math.max(chosen, end);
      row.ariaCurrent = isChosen ? "true" : null;
    }
    if (chosen !== undefined) {
      this.review.show(this.history, chosen, end, path);
    } else if (!this.history.filter.search && !path) {
      fill(
        this.review.element,
        blank(
          "history",
          "Nothing has happened here yet",
          element("p", "", "Each command and edit will show here as it happens. Try one of these:"),
          element(
            "pre",
            "",
            "envhost run -- claude\nenvhost setup codex\nenvhost exec 'echo hello > hello.txt'",
          ),
        ),
      );
    }
  }

  /** @param {boolean} isPicking */
  #setPicking(isPicking) {
    this.#isPickingEnd = isPicking;
    this.#showStatus();
  }

  /** @param {string} to */
  #pickEnd(to) {
    this.#setPicking(false);
    go({ to });
  }

  /** @param {number} by */
  #move(by) {
    const sequences = [...this.#rows.keys()];
    const sequence = sequences[sequences.indexOf(this.#chosen() ?? -1) + by];
    this.#rows.get(sequence)?.row.focus();
    if (sequence !== undefined && !this.#isPickingEnd)
      go({ step: String(sequence), to: undefined });
  }
}
