// What runs in a served environment: its usage, its ports, and its processes with their output.
import { address, linkTo } from "./address.js";
import { call, linkToPort, listEnvironments, poll } from "./api.js";
import { blank, element, fill, icon, problem } from "./dom.js";
import { chip } from "./entry.js";
import { stateOf } from "./environments.js";
import { duration, moment, size } from "./format.js";

const firstLines = 2000;
const mostPiecesKept = 500;
// biome-ignore lint/suspicious/noControlCharactersInRegex: Terminal codes start with an escape.
const terminalCodes = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)/g;

/**
 * @param {string} name
 * @param {Child} value
 */
const tile = (name, value) =>
  element("div", "tile", element("dt", "", name), element("dd", "", value));

/** @implements {View} */
export class ProcessesView {
  #tiles = element("dl", "tiles");
  #status = element("div", "status");
  #list = element("nav", { className: "scroller", ariaLabel: "Processes" });
  #output = element("pre", { className: "output", tabIndex: 0, role: "log" });
  #panes = element("div", "panes");
  element = element("main", "processes", this.#tiles, this.#status, this.#panes);
  /** @type {ProcessSummary[]} */
  #processes = [];
  /** @type {string | undefined} */
  #followed;
  #following = new AbortController();
  #shown = "";
  /** @type {Map<number, HTMLElement>} */
  #ports = new Map();

  /**
   * @param {string} environment
   * @param {Fleet} _fleet
   * @param {AbortSignal} signal
   */
  constructor(environment, _fleet, signal) {
    this.environment = environment;
    this.signal = signal;
    poll(2000, signal, () =>
      this.#refresh().then(
        () => fill(this.#status),
        (error) => fill(this.#status, problem(error)),
      ),
    );
  }

  async #refresh() {
    const own = (await listEnvironments()).environments.find(({ id }) => id === this.environment);
    if (!own) throw new Error("This environment no longer exists.");
    // A call would wake an environment that is asleep.
    const isRunning = own.status === "connected";
    const usage = isRunning
      ? await call(own.id, "measure_processes", {}).catch(() => undefined)
      : undefined;
    this.#processes = isRunning
      ? (await call(own.id, "list_processes", {})).processes.reverse()
      : [];
    for (const port of usage?.ports ?? []) {
      if (this.#ports.has(port)) continue;
      const { url } = await linkToPort(own.id, port);
      this.#ports.set(
        port,
        element(
          "a",
          { className: "chip live", href: url, target: "_blank", rel: "noreferrer" },
          icon("globe"),
          port,
        ),
      );
    }
    const focused = document.activeElement;
    fill(
      this.#tiles,
      tile("State", stateOf(own)),
      usage && [
        tile("Processes", usage.processes),
        tile("Memory", size(usage.memoryBytes)),
        tile("Processor time", duration(usage.cpuMs)),
        tile(
          "Ports",
          usage.ports.length > 0 ? usage.ports.map((port) => this.#ports.get(port)) : "None",
        ),
      ],
    );
    if (focused instanceof HTMLElement) focused.focus({ preventScroll: true });
    this.update();
  }

  update() {
    const chosen = address().process ?? this.#followed ?? this.#processes[0]?.processId;
    const state = JSON.stringify([chosen, this.#processes]);
    if (state === this.#shown) return;
    this.#shown = state;
    if (this.#processes.length === 0) {
      const advice = element("p", "", "What start_process starts shows here, with its output.");
      fill(this.#panes, blank("command", "No background processes", advice));
      return;
    }
    if (!this.#list.isConnected) fill(this.#panes, this.#list, this.#output);
    fill(
      this.#list,
      this.#processes.map(({ processId: process, command, started, running, exitCode }) =>
        element(
          "a",
          {
            className: "row",
            href: linkTo({ ...address(), process }),
            ariaCurrent: String(process === chosen),
          },
          element("span", "dot", icon("command")),
          element(
            "div",
            "head",
            element("code", "title", command),
            element("span", "when", moment(started)),
          ),
          element(
            "div",
            "meta",
            running ? chip("live", "running") : chip(exitCode ? "bad" : "good", `exit ${exitCode}`),
          ),
        ),
      ),
    );
    if (chosen !== this.#followed) this.#follow(chosen);
  }

  /** @param {string} processId */
  async #follow(processId) {
    this.#followed = processId;
    this.#following.abort();
    this.#following = new AbortController();
    const signal = AbortSignal.any([this.signal, this.#following.signal]);
    const output = this.#output;
    fill(output);
    /** @type {object} */
    let position = { tail: firstLines };
    try {
      for (;;) {
        const piece = await call(
          this.environment,
          "process_output",
          { processId, waitMs: 20_000, ...position },
          signal,
        );
        const isAtEnd = output.scrollHeight - output.scrollTop - output.clientHeight < 30;
        for (const stream of /** @type {const} */ (["stdout", "stderr"])) {
          if (piece[stream])
            output.append(element("span", stream, piece[stream].replace(terminalCodes, "")));
        }
        while (output.childElementCount > mostPiecesKept) output.firstElementChild?.remove();
        if (isAtEnd) output.scrollTop = output.scrollHeight;
        if (!piece.running && !piece.hasMore) return;
        position = { stdoutOffset: piece.stdoutOffset, stderrOffset: piece.stderrOffset };
        // A process that prints without pause must not keep the page busy.
        await new Promise((resume) => setTimeout(resume, 100));
      }
    } catch (error) {
      if (!signal.aborted) output.append(problem(error));
    }
  }
}
