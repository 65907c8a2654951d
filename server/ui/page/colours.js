// Syntax colours from Prism and changed words from jsdiff. A build without them shows plain lines.
import { element } from "./dom.js";

const longestColouredText = 200_000;
const longestColouredLine = 1000;
const longestComparedLine = 500;

/** Prism knows most languages by their extensions. These are the rest. */
const aliases = new Map(
  Object.entries({
    c: "h",
    cpp: "cc cxx hh hpp",
    cmake: "cmakelists.txt",
    bash: "zsh",
    hcl: "tf",
    ini: "cfg conf",
    javascript: "mjs cjs",
    makefile: "mk",
    markup: "vue svelte htm",
    perl: "pl",
    protobuf: "proto",
    python: "pyi",
    rust: "rs",
    typescript: "mts cts",
  }).flatMap(([language, names]) => names.split(" ").map((name) => [name, language])),
);

/** @typedef {{text: string, type: string}} Piece */

/**
 * The whole file is coloured, since a line may lie inside a comment or a string.
 * @param {string} path
 * @param {string} text
 * @returns {Piece[][]}
 */
export function colouredLines(path, text) {
  const name = path.slice(path.lastIndexOf("/") + 1).toLowerCase();
  const extension = name.slice(name.lastIndexOf(".") + 1);
  const grammar =
    window.Prism.languages?.[aliases.get(name) ?? aliases.get(extension) ?? extension];
  // Some of Prism's patterns take quadratic time in a line's length.
  const isTooLong =
    text.length > longestColouredText ||
    text.split("\n").some((line) => line.length > longestColouredLine);
  if (typeof grammar !== "object" || isTooLong) return [];
  /** @type {Piece[][]} */
  const lines = [[]];
  /**
   * @param {PrismToken["content"]} content
   * @param {string} type
   */
  function add(content, type) {
    if (Array.isArray(content)) {
      for (const part of content) add(part, type);
    } else if (typeof content !== "string") {
      add(content.content, content.type);
    } else {
      for (const [index, text] of content.split("\n").entries()) {
        if (index > 0) lines.push([]);
        lines[lines.length - 1].push({ text, type });
      }
    }
  }
  add(window.Prism.tokenize(text, grammar), "");
  return lines;
}

/**
 * The stretches of `text` that `other` lacks, or none if the two have little in common.
 * @param {string} text
 * @param {string} other
 * @param {boolean} isNewer
 * @returns {[number, number][]}
 */
export function wordsChanged(text, other, isNewer) {
  if (!window.Diff || Math.max(text.length, other.length) > longestComparedLine) return [];
  /** @type {[number, number][]} */
  const stretches = [];
  let at = 0;
  let shared = 0;
  const [before, after] = isNewer ? [other, text] : [text, other];
  for (const { value, added, removed } of window.Diff.diffWordsWithSpace(before, after)) {
    if (isNewer ? removed : added) continue;
    if (added || removed) stretches.push([at, at + value.length]);
    else shared += value.trim().length;
    at += value.length;
  }
  return shared * 3 >= Math.max(text.trim().length, other.trim().length) ? stretches : [];
}

/**
 * @param {string} text one line
 * @param {Piece[] | undefined} pieces its colours, which are dropped if they spell another text
 * @param {[number, number][]} marks
 * @returns {Child[]}
 */
export function paint(text, pieces, marks) {
  const own = pieces?.map((piece) => piece.text).join("") === text ? pieces : [{ text, type: "" }];
  const edges = marks.flat();
  /** @type {Child[]} */
  const parts = [];
  let at = 0;
  for (const piece of own) {
    const end = at + piece.text.length;
    while (at < end) {
      const stop = Math.min(end, edges.find((edge) => edge > at) ?? end);
      const isMarked = marks.some(([from, to]) => from <= at && at < to);
      const part = text.slice(at, stop);
      parts.push(
        isMarked || piece.type
          ? element(isMarked ? "mark" : "span", `token-${piece.type}`, part)
          : part,
      );
      at = stop;
    }
  }
  return parts;
}
