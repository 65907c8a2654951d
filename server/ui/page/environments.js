// A server's environments as a table, with each fork under its source.
import { linkTo } from "./address.js";
import { call, listEnvironments, poll } from "./api.js";
import { blank, button, element, fill, icon, problem } from "./dom.js";
import { chip } from "./entry.js";
import { count, duration, moment, size } from "./format.js";

const rowsAtOnce = 100;

/**
 * @param {Environment[]} all
 * @returns {{environment: Environment, depth: number}[]}
 */
function asTree(all) {
  const ids = new Set(all.map(({ id }) => id));
  /** @type {Map<string, Environment[]>} */
  const forks = new Map();
  for (const one of all) {
    const source = one.forkedFrom && ids.has(one.forkedFrom) ? one.forkedFrom : "";
    if (!forks.get(source)?.push(one)) forks.set(source, [one]);
  }
  /** @type {(source: string, depth: number) => ReturnType<typeof asTree>} */
  const below = (source, depth) =>
    (forks.get(source) ?? []).flatMap((environment) => [
      { environment, depth },
      ...below(environment.id, depth + 1),
    ]);
  return below("", 0);
}

/** @param {Environment} environment */
const labelsOf = ({ labels }) =>
  Object.entries(labels ?? {}).map(([key, value]) => `${key}=${value}`);

/** @param {Environment} environment */
export function stateOf({ status = "", message }) {
  const tone = { connected: "good", error: "bad", disconnected: "" }[status] ?? "live";
  return element("span", { className: `chip ${tone}`, title: message ?? "" }, status);
}

/** @implements {View} */
export class EnvironmentsView {
  #filter = element("input", {
    type: "search",
    placeholder: "Search ids, labels, images and states",
    ariaLabel: "Search the environments",
    oninput: () => this.#draw(),
  });
  #total = element("span", "summary");
  #status = element("div", "status");
  #content = element("div", "scroller");
  element = element(
    "main",
    "fleet",
    element("div", "tools", this.#filter, this.#total),
    this.#status,
    this.#content,
  );
  keys = { "/": () => this.#filter.select() };
  #most = rowsAtOnce;
  /** @type {Map<string, HTMLElement>} the usage cells of running environments, by id */
  #usage = new Map();

  /**
   * @param {string} _environment
   * @param {Fleet} fleet
   * @param {AbortSignal} signal
   */
  constructor(_environment, fleet, signal) {
    this.all = fleet.environments;
    this.#draw();
    poll(2000, signal, async () => {
      try {
        const { environments } = await listEnvironments();
        fill(this.#status);
        if (JSON.stringify(environments) !== JSON.stringify(this.all)) {
          this.all = environments;
          this.#draw();
        }
        await this.#measure();
      } catch (error) {
        fill(this.#status, problem(error));
      }
    });
  }

  /** Only the rows in view are measured, one at a time, to keep the server's load small. */
  async #measure() {
    for (const [id, cell] of this.#usage) {
      const { top, bottom } = cell.getBoundingClientRect();
      if (bottom <= 0 || top > innerHeight) continue;
      const usage = await call(id, "measure_processes", {}).catch(() => undefined);
      fill(
        cell,
        usage?.processes === 0
          ? "Idle"
          : usage &&
              [
                count(usage.processes, "process", "processes"),
                size(usage.memoryBytes),
                `${duration(usage.cpuMs)} CPU`,
              ].join(" · "),
      );
    }
  }

  #draw() {
    const wanted = this.#filter.value.toLowerCase();
    const found = this.all.filter((one) =>
      [one.id, one.status, one.pipeline, one.image, ...labelsOf(one)].some((text) =>
        text?.toLowerCase().includes(wanted),
      ),
    );
    fill(this.#total, count(found.length, "environment"));
    const earlier = this.#usage;
    this.#usage = new Map();
    const rows = asTree(found)
      .slice(0, this.#most)
      .map(({ environment, depth }) => {
        const { id: env, pipeline, image, created, status } = environment;
        const usage = (status === "connected" && earlier.get(env)) || element("td", "usage");
        if (status === "connected") this.#usage.set(env, usage);
        const name = element(
          "a",
          { href: linkTo({ env }) },
          icon(depth > 0 ? "fork" : "server"),
          element("code", "", env),
        );
        name.style.marginLeft = `${Math.min(depth, 8) * 20}px`;
        return element(
          "tr",
          "",
          element("td", "", name),
          element("td", "", stateOf(environment)),
          element("td", "", pipeline, image && [" · ", element("code", "", image)]),
          element(
            "td",
            "",
            element(
              "div",
              "meta",
              labelsOf(environment).map((label) => chip("", label)),
            ),
          ),
          usage,
          element("td", "", created && moment(created)),
        );
      });
    const showMore = () => {
      this.#most += rowsAtOnce;
      this.#draw();
    };
    const titles = ["Environment", "State", "Pipeline", "Labels", "Usage", "Created"];
    fill(
      this.#content,
      rows.length > 0
        ? element(
            "table",
            "grid",
            element(
              "thead",
              "",
              element(
                "tr",
                "",
                titles.map((title) => element("th", "", title)),
              ),
            ),
            element("tbody", "", rows),
          )
        : blank(
            "server",
            wanted ? "No environment matches" : "No environments yet",
            !wanted && [
              element("p", "", "They show here as clients create them."),
              element("pre", "", "POST /v1/environments"),
            ],
          ),
      found.length > rows.length &&
        button(`Show more of ${count(found.length - rows.length, "other")}`, showMore),
    );
  }
}
