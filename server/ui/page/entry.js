// How one entry of the timeline is named and labelled, in the list and above its diff.
import { element, icon } from "./dom.js";
import { count, duration } from "./format.js";

/** @type {Record<string, [import("./dom.js").IconName, string]>} */
const kinds = {
  prompt: ["prompt", ""],
  outside: ["person", "Outside work"],
  undo: ["undo", "Undo"],
  redo: ["redo", "Redo"],
  restore_checkpoint: ["history", "Restore"],
  restored: ["history", "Restored into a new sandbox"],
  merge_fork: ["fork", "Merge"],
  create_checkpoint: ["flag", "Checkpoint"],
  execute_command: ["command", ""],
  start_process: ["command", "Start"],
  write_to_process: ["command", "Input to"],
  write_file: ["edit", "Write"],
  edit_file: ["edit", "Edit"],
  delete_file: ["edit", "Delete"],
  move_file: ["edit", "Move"],
  apply_patch: ["edit", "Patch"],
};

/**
 * An agent's own tools come with the names that the agent gives them.
 * @param {string} operation
 * @returns {[import("./dom.js").IconName, string]}
 */
function kindOf(operation) {
  if (Object.hasOwn(kinds, operation)) return kinds[operation];
  return /bash|shell|command/i.test(operation) ? ["command", ""] : ["edit", operation];
}

/** @param {Entry} entry */
export const isPrompt = (entry) => entry.operation === "prompt";
/** @param {Entry} entry */
export const isOutside = (entry) => entry.operation === "outside";
/** @param {Entry} entry */
export const isReversal = (entry) => ["undo", "redo"].includes(entry.operation);
/** @param {Entry} entry */
export const iconOf = (entry) => icon(kindOf(entry.operation)[0]);

/** @param {{operation: string, summary: string}} entry */
export function titleOf({ operation, summary }) {
  if (operation === "prompt") return element("span", "title", summary || "A prompt");
  const verb = kindOf(operation)[1];
  return element(
    "span",
    "title",
    verb && element("span", "verb", verb, " "),
    summary && element("code", "", summary),
  );
}

/**
 * @param {string} tone
 * @param {Child[]} content
 */
export const chip = (tone, ...content) => element("span", `chip ${tone}`, content);

/** @param {Entry} entry */
export function outcomeOf({ outcome, running, undone }) {
  const { exitCode, failure } = outcome ?? {};
  return [
    running && chip("live", "running"),
    undone && chip("", "undone"),
    failure
      ? chip("bad", failure.replaceAll("_", " "))
      : exitCode !== undefined && chip(exitCode ? "bad" : "good", `exit ${exitCode}`),
  ];
}

/** @param {Entry} entry */
export function durationOf({ outcome }) {
  return outcome?.durationMs !== undefined && element("span", "", duration(outcome.durationMs));
}

/**
 * @param {Entry} entry
 * @param {number} most
 */
export function hostsOf({ outcome }, most) {
  const all = outcome?.connections ?? [];
  return [
    all.slice(0, most).map(({ host, port, allowed }) => {
      const place = port === 443 ? host : `${host}:${port}`;
      return chip(allowed ? "" : "bad", icon("globe"), allowed ? place : `${place} refused`);
    }),
    all.length > most && chip("", `+${count(all.length - most, "host")}`),
  ];
}
