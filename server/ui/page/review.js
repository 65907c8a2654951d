// The pane that shows one step, one turn or a range: its facts, its actions and its changes.
import { call, hasCode } from "./api.js";
import { Changes } from "./changes.js";
import { blank, button, element, fill, icon, problem } from "./dom.js";
import {
  chip,
  durationOf,
  hostsOf,
  iconOf,
  isOutside,
  isPrompt,
  isReversal,
  outcomeOf,
  titleOf,
} from "./entry.js";
import { count, moment } from "./format.js";
import { preview } from "./preview.js";

/**
 * @param {string} tone
 * @param {Child[]} text
 */
const notice = (tone, ...text) =>
  element("p", `notice ${tone}`, icon(tone ? "warning" : "person"), element("span", "", text));

/**
 * What undo cannot take back, or takes back only by force.
 * @param {Entry[]} steps
 */
function warningsOf(steps) {
  const lost = steps.flatMap((step) => step.lost ?? []);
  const hasReachedOut = steps.some((step) => step.outcome?.connections?.some((one) => one.allowed));
  return [
    lost.length > 0 &&
      notice(
        "bad",
        "Undo cannot bring back what no checkpoint holds: ",
        element("code", "", lost.join(", ")),
      ),
    hasReachedOut && notice("warn", "Undo does not take back what was sent to other hosts."),
    steps.some((step) => step.unsure) &&
      notice("warn", "Other work ran at the same time, and may be part of these changes."),
  ];
}

export class Review {
  element = element("article", "review");
  #header = element("header", "");
  #body = element("div", "body");
  /** @type {Changes | undefined} */
  #changes;
  /** These two say what is shown, so that a new step elsewhere keeps the reader's place. */
  #headerState = "";
  #bodyState = "";
  #requests = 0;
  /** @type {Record<string, HTMLButtonElement | false | undefined>} by key */
  #actions = {};

  /**
   * @param {string} environment
   * @param {() => void} pickEnd
   */
  constructor(environment, pickEnd) {
    this.environment = environment;
    this.pickEnd = pickEnd;
    /** @param {string} key */
    const press = (key) => () => (this.#actions[key] || undefined)?.click();
    this.keys = {
      u: press("u"),
      r: press("r"),
      c: press("c"),
      n: () => this.#changes?.move(1),
      p: () => this.#changes?.move(-1),
      s: () => this.#changes?.toggleLayout(),
      f: () => this.#changes?.focusFilter(),
    };
  }

  /**
   * @param {import("./history.js").History} history
   * @param {number} start a sequence
   * @param {number} end another, the same, or infinity for the present
   * @param {string} [path]
   */
  async show(history, start, end, path) {
    const request = ++this.#requests;
    const latest = Math.max(start, end);
    /** @type {Child} */
    let excuse = blank(
      "history",
      "This step is not in the history",
      element("p", "", "It may have been cleaned up. Choose another in the list."),
    );
    const [first, named] = await Promise.all([
      history.find(Math.min(start, end)),
      Number.isFinite(latest) ? history.find(latest) : undefined,
    ]).catch((error) => {
      excuse = element("div", "status", problem(error));
      return [];
    });
    if (request !== this.#requests) return;
    if (!first) {
      this.#actions = {};
      this.#headerState = "";
      fill(this.element, excuse);
      return;
    }
    if (!this.#header.isConnected) fill(this.element, this.#header, this.#body);
    /** @param {Entry} entry */
    const under = (entry) =>
      history.turns().find(({ prompt }) => prompt?.sequence === entry.sequence)?.steps ?? [];
    const steps = isPrompt(first) ? under(first) : [first];
    // A range that ends on a prompt takes in that prompt's turn.
    const last = named && (under(named)[0] ?? named);
    const headerState = JSON.stringify([first, last, steps, path]);
    if (headerState !== this.#headerState) {
      this.#headerState = headerState;
      if (start === end) this.#describe(first, steps, path);
      else this.#describeRange(first, last, path);
    }
    const followed = last
      ? [...steps, last]
      : history.entries.filter((one) => one.step).slice(0, 1);
    const bodyState = JSON.stringify([
      start,
      end,
      path,
      followed.flatMap((one) => (one.step ? [one.after] : [])),
    ]);
    if (bodyState !== this.#bodyState) {
      this.#bodyState = bodyState;
      await this.#showChanges(first, start === end ? undefined : (last?.after ?? "now"), path);
    }
  }

  /**
   * @param {Entry} entry
   * @param {string} [path]
   */
  #sharedActions(entry, path) {
    const restore = () =>
      preview({
        environment: this.environment,
        operation: "restore_checkpoint",
        values: { id: entry.step ?? entry.id, paths: path && [path] },
        verb: "Restore",
        subject: [path ?? "Every file", " goes back to how it was before ", titleOf(entry)],
      });
    return {
      c: button([icon("compare"), "Compare"], this.pickEnd, {
        title: "Compare with another point (c)",
      }),
      r: button([icon("history"), "Restore"], restore, {
        title: "Go back to just before this (r)",
      }),
    };
  }

  /**
   * @param {Child} title
   * @param {Child} facts
   * @param {Child} notices
   */
  #fillHeader(title, facts, notices) {
    fill(
      this.#header,
      element(
        "div",
        "line",
        element("h1", "", title),
        element("div", "actions", Object.values(this.#actions)),
      ),
      element("div", "meta", facts),
      notices,
    );
  }

  /**
   * @param {Entry} entry
   * @param {Entry[]} under the entries that the list has under a prompt, or else the entry itself
   * @param {string} [path]
   */
  #describe(entry, under, path) {
    // A person's own commands have no client, and are no part of the turn.
    const steps = isPrompt(entry) ? under.filter((one) => one.client && !isReversal(one)) : under;
    const between = under.slice(under.indexOf(steps[0]), under.indexOf(steps[steps.length - 1]));
    const isInterrupted = between.some((one) => one.step && !steps.includes(one));
    const verb = isPrompt(entry) ? "Undo turn" : "Undo step";
    const undo = () =>
      preview({
        environment: this.environment,
        operation: "undo",
        values: { step: isPrompt(entry) ? `turn:${entry.sequence}` : entry.step },
        verb,
      });
    // A turn that a search has found comes without its steps.
    const canUndo =
      under.length === 0 || steps.some((one) => one.step && !one.undone && !isOutside(one));
    this.#actions = {
      ...this.#sharedActions(entry, path),
      u:
        canUndo &&
        button([icon("undo"), verb], undo, {
          className: "primary",
          title: "Take back just this (u)",
        }),
    };
    this.#fillHeader(
      [iconOf(entry), titleOf(entry)],
      [
        outcomeOf(entry),
        durationOf(entry),
        isPrompt(entry) && steps.length > 0 && element("span", "", count(steps.length, "step")),
        moment(entry.time),
        entry.step && element("code", { title: "The step's id" }, entry.step.slice(0, 8)),
        entry.session !== "default" && entry.session && chip("", "session ", entry.session),
        hostsOf(entry, 20),
      ],
      [
        isOutside(entry) &&
          notice("", "A person or another program made these changes. Undo leaves them alone."),
        isInterrupted &&
          notice(
            "",
            "Other work came between these steps. In files that both changed, it shows here too.",
          ),
        warningsOf(steps),
      ],
    );
  }

  /**
   * @param {Entry} first
   * @param {Entry | undefined} last
   * @param {string} [path]
   */
  #describeRange(first, last, path) {
    this.#actions = this.#sharedActions(first, path);
    this.#fillHeader(
      [icon("compare"), "Between two points"],
      element(
        "span",
        "",
        "From before ",
        titleOf(first),
        " to ",
        last ? ["after ", titleOf(last)] : "the present",
      ),
      [],
    );
  }

  /**
   * @param {Entry} entry
   * @param {string | undefined} to a checkpoint, or "now"
   * @param {string} [path]
   */
  async #showChanges(entry, to, path) {
    const state = this.#bodyState;
    const { environment } = this;
    const id = isPrompt(entry) && !to ? `turn:${entry.sequence}` : (entry.step ?? (to && entry.id));
    this.#changes = undefined;
    fill(this.#body, element("div", "loading"));
    /** @type {Child} */
    let content = blank("edit", entry.running ? "Still running" : "No file was changed");
    /** @type {Changes | undefined} */
    let changes;
    try {
      const end = to === "now" ? (await call(environment, "capture_present", {})).id : to;
      changes = id
        ? await Changes.load({ environment, id, to: end, paths: path ? [path] : undefined })
        : undefined;
    } catch (error) {
      if (!(id?.startsWith("turn:") && hasCode(error, "not_found"))) content = problem(error);
    }
    if (state !== this.#bodyState) return;
    this.#changes = changes;
    fill(this.#body, changes?.element ?? content);
  }
}
