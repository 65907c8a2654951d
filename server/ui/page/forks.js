// The forks of one environment side by side, each with what it has changed and a way to merge it.
import { linkTo } from "./address.js";
import { call, listEnvironments, poll } from "./api.js";
import { listChanges } from "./changes.js";
import { DiffList } from "./diff-list.js";
import { blank, button, element, fill, icon, problem } from "./dom.js";
import { chip, iconOf, outcomeOf, titleOf } from "./entry.js";
import { count, lineCounts } from "./format.js";
import { preview } from "./preview.js";

const forksAtOnce = 8;

/** @param {Environment} environment */
export const nameOf = ({ id, name }) => name ?? id;

/** @implements {View} */
export class ForksView {
  #columns = element("div", "columns");
  #status = element("div", "status");
  element = element("main", "forks", this.#status, this.#columns);
  /** @type {Map<string, {column: HTMLElement, name: string, version?: string, paths: Set<string>}>} */
  #forks = new Map();
  #most = forksAtOnce;

  /**
   * @param {string} environment a source, or one of its forks that has none itself
   * @param {Fleet} fleet
   * @param {AbortSignal} signal
   */
  constructor(environment, fleet, signal) {
    const all = fleet.environments;
    const hasForks = all.some((one) => one.forkedFrom === environment);
    this.source =
      (!hasForks && all.find(({ id }) => id === environment)?.forkedFrom) || environment;
    poll(2000, signal, () =>
      this.#refresh().then(
        () => fill(this.#status),
        (error) => fill(this.#status, problem(error)),
      ),
    );
  }

  async #refresh() {
    const fleet = await listEnvironments();
    const all = fleet.environments.filter((one) => one.forkedFrom === this.source);
    const shown = all.slice(0, this.#most);
    const known = this.#forks;
    if (known.size === 0 || String([...known.keys()]) !== String(shown.map(({ id }) => id))) {
      this.#forks = new Map(
        shown.map((fork) => {
          const column = element(
            "section",
            { className: "column", ariaLabel: nameOf(fork) },
            element("div", "loading"),
          );
          return [fork.id, known.get(fork.id) ?? { column, name: nameOf(fork), paths: new Set() }];
        }),
      );
      const showMore = () => {
        this.#most += forksAtOnce;
        dispatchEvent(new Event("changed"));
      };
      const example = fleet.workspace
        ? "envhost --fork a run -- claude\nenvhost --fork b run -- codex"
        : `POST /v1/environments/${this.source}/fork`;
      fill(
        this.#columns,
        [...this.#forks.values()].map(({ column }) => column),
        all.length > shown.length &&
          button(count(all.length - shown.length, "more fork"), showMore),
        all.length === 0 &&
          blank(
            "fork",
            "No forks",
            element(
              "p",
              "",
              "A fork is a copy in which to try something. Make a few, and merge the best here.",
            ),
            element("pre", "", example),
          ),
      );
    }
    // All lists are read before any is drawn, so that each can name the other forks' files.
    for (const draw of await Promise.all(shown.map(({ id }) => this.#load(id)))) draw?.();
  }

  /**
   * Resolves to a function that draws the fork's column, if that has changed.
   * @param {string} environment
   */
  async #load(environment) {
    const fork = this.#forks.get(environment);
    if (!fork) return undefined;
    try {
      const news = await call(environment, "read_timeline", {
        limit: 1,
        unlessVersion: fork.version,
      });
      if (news.version === fork.version) return undefined;
      const { id, origin } = await call(environment, "capture_present", {});
      const { entries, version } = await call(environment, "read_timeline", { limit: 3 });
      const span = { environment, id: origin ?? id, to: id };
      const { files } = await listChanges(span, false);
      fork.version = version;
      fork.paths = new Set(files.map(({ path }) => path));
      return () => fill(fork.column, this.#contentOf(fork.name, span, entries, files));
    } catch (error) {
      return () =>
        fill(fork.column, element("header", "", element("h2", "", fork.name)), problem(error));
    }
  }

  /**
   * @param {string} name
   * @param {Span} span
   * @param {Entry[]} entries
   * @param {FileChange[]} files
   */
  #contentOf(name, span, entries, files) {
    const env = span.environment;
    const merge = () =>
      preview({
        environment: this.source,
        operation: "merge",
        values: { from: env },
        verb: "Merge",
        subject: [
          "This brings in what ",
          element("code", "", name),
          " has changed in the workspace, as one step.",
        ],
        onDone: () => fill(mergeButton, "Merged"),
      });
    const mergeButton = button("Merge", merge, { className: "primary" });
    /** @param {string} path */
    const noteOn = (path) => {
      const others = [...this.#forks].filter(([id, fork]) => id !== env && fork.paths.has(path));
      const title = others.map(([, fork]) => fork.name).join(", ");
      return (
        others.length > 0 &&
        element("span", { className: "chip warn", title }, `in ${others.length + 1} forks`)
      );
    };
    const diffs = new DiffList(
      span,
      files,
      { isSplit: false, includeIgnored: false, noteOn },
      () => {},
    );
    return [
      element(
        "header",
        "",
        element(
          "div",
          "line",
          element("h2", "", icon("fork"), element("a", { href: linkTo({ env }) }, name)),
          chip("", count(files.length, "path")),
          lineCounts(files),
          mergeButton,
        ),
        entries.map((entry) =>
          element(
            "a",
            { className: "recent", href: linkTo({ env, step: String(entry.sequence) }) },
            iconOf(entry),
            titleOf(entry),
            outcomeOf(entry),
          ),
        ),
      ),
      files.length > 0 ? diffs.element : blank("edit", "No changes yet"),
    ];
  }
}
