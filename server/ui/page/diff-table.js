// One file's patch as a table of lines, unified or side by side.
import { colouredLines, paint, wordsChanged } from "./colours.js";
import { button, element } from "./dom.js";
import { count } from "./format.js";

const rowsAtOnce = 600;
const linesPerExpansion = 100;

/** @typedef {{number: number, text: string, isLast?: boolean}} Line `isLast` if it has no line break */
/** @typedef {{same: [Line, Line]} | {removed: Line[], added: Line[]} | Gap} Block */
/** @typedef {{old: number, new: number, length: number}} Gap the lines that a patch leaves out */
/** @typedef {() => HTMLTableRowElement} Row made only once it is shown */

/**
 * @param {string} patch
 * @param {number} newLength in lines, or 0 if that is not known
 */
function blocksOf(patch, newLength) {
  /** @type {Block[]} */
  const blocks = [];
  const next = { old: 1, new: 1 };
  /** @type {Line[]} */
  let latest = [];
  let isInHunk = false;
  for (const line of patch.split("\n")) {
    const hunk = /^@@ -(\d+)(,0)?\S* \+(\d+)(,0)?/.exec(line);
    const text = line.slice(1);
    if (hunk) {
      // The header of an empty range names the line before it.
      const start = {
        old: Number(hunk[1]) + (hunk[2] ? 1 : 0),
        new: Number(hunk[3]) + (hunk[4] ? 1 : 0),
      };
      if (start.new > next.new) blocks.push({ ...next, length: start.new - next.new });
      Object.assign(next, start);
      isInHunk = true;
    } else if (!isInHunk || line.startsWith("diff ")) {
      isInHunk = false;
    } else if (line[0] === " ") {
      latest = [];
      blocks.push({
        same: [
          { number: next.old++, text },
          { number: next.new++, text },
        ],
      });
    } else if (line[0] === "-" || line[0] === "+") {
      const last = blocks.at(-1);
      const block = last && "added" in last ? last : { removed: [], added: [] };
      if (block !== last) blocks.push(block);
      latest = line[0] === "-" ? block.removed : block.added;
      latest.push({ number: line[0] === "-" ? next.old++ : next.new++, text });
    } else if (line[0] === "\\" && latest.length > 0) {
      latest[latest.length - 1].isLast = true;
    }
  }
  if (newLength >= next.new) blocks.push({ ...next, length: newLength - next.new + 1 });
  return blocks;
}

/** @param {string} [base64] */
function textOf(base64 = "") {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  return new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
}

/**
 * @param {string} path
 * @param {Results["compare_file"]} versions
 * @param {boolean} isSplit
 */
export function diffTable(path, { patch, before, after }, isSplit) {
  const newText = textOf(after);
  const newLines = newText ? newText.replace(/\n$/, "").split("\n") : [];
  const colours = {
    removed: colouredLines(path, textOf(before)),
    added: colouredLines(path, newText),
  };
  const columns = isSplit ? 4 : 3;

  /**
   * @param {string} kind
   * @param {Line} [line]
   */
  const number = (kind, line) => element("td", `number ${kind}`, line?.number);

  /**
   * @param {"removed" | "added" | "same"} kind
   * @param {Line} [line]
   * @param {Line} [other] the line that it replaces, or that replaces it
   */
  function code(kind, line, other) {
    if (!line) return element("td", "code absent");
    const pieces = colours[kind === "removed" ? kind : "added"][line.number - 1];
    const marks = other ? wordsChanged(line.text, other.text, kind === "added") : [];
    return element(
      "td",
      `code ${kind}`,
      paint(line.text, pieces, marks),
      other &&
        line.text.endsWith("\r") &&
        !other.text.endsWith("\r") &&
        element("span", "ending", "CRLF"),
      line.isLast && element("span", "ending", "no line break"),
    );
  }

  /**
   * @param {Block} block
   * @returns {Row[]}
   */
  function rowsOf(block) {
    /** @param {Child[]} cells */
    const row = (...cells) => element("tr", "", cells);
    if ("same" in block) {
      const [left, right] = block.same;
      return [
        () =>
          row(
            number("", left),
            isSplit && code("same", right),
            number("", right),
            code("same", right),
          ),
      ];
    }
    if ("length" in block) return [() => gapRow(block)];
    const { removed, added } = block;
    if (isSplit) {
      return Array.from(
        { length: Math.max(removed.length, added.length) },
        (_, at) => () =>
          row(
            number(removed[at] ? "removed" : "absent", removed[at]),
            code("removed", removed[at], added[at]),
            number(added[at] ? "added" : "absent", added[at]),
            code("added", added[at], removed[at]),
          ),
      );
    }
    return [
      ...removed.map(
        (line, at) => () =>
          row(number("removed", line), number("removed"), code("removed", line, added[at])),
      ),
      ...added.map(
        (line, at) => () =>
          row(number("added"), number("added", line), code("added", line, removed[at])),
      ),
    ];
  }

  /**
   * A row that the reader can replace with others.
   * @param {string} label
   * @param {(() => HTMLTableRowElement[]) | false} open
   */
  function foldRow(label, open) {
    const opener = button(label, () => open && row.replaceWith(...open()), { disabled: !open });
    const row = element("tr", "fold", element("td", { colSpan: columns }, opener));
    return row;
  }

  /**
   * @param {Gap} gap
   * @returns {HTMLTableRowElement}
   */
  function gapRow(gap) {
    const shown = Math.min(gap.length, linesPerExpansion);
    // The gap at the file's start opens upward, from the change.
    const skipped = gap.new === 1 ? gap.length - shown : 0;
    const open = () => {
      /** @type {Block[]} */
      const blocks = Array.from({ length: shown }, (_, index) => {
        const at = skipped + index;
        const text = newLines[gap.new + at - 1] ?? "";
        return {
          same: [
            { number: gap.old + at, text },
            { number: gap.new + at, text },
          ],
        };
      });
      const length = gap.length - shown;
      if (skipped > 0) blocks.unshift({ ...gap, length });
      else if (length > 0) blocks.push({ old: gap.old + shown, new: gap.new + shown, length });
      return blocks.flatMap(rowsOf).map((make) => make());
    };
    return foldRow(`⋯ ${count(gap.length, "unchanged line")}`, newLines.length > 0 && open);
  }

  const rows = blocksOf(patch, newLines.length).flatMap(rowsOf);

  /**
   * @param {number} start
   * @returns {HTMLTableRowElement[]}
   */
  function rowsFrom(start) {
    const end = start + rowsAtOnce;
    const made = rows.slice(start, end).map((make) => make());
    if (end < rows.length)
      made.push(
        foldRow(`Show more of ${count(rows.length - end, "further line")}`, () => rowsFrom(end)),
      );
    return made;
  }

  const widths = isSplit ? ["number", "", "number", ""] : ["number", "number", ""];
  return element(
    "table",
    isSplit ? "diff split" : "diff",
    element(
      "colgroup",
      "",
      widths.map((width) => element("col", width)),
    ),
    element("tbody", "", rowsFrom(0)),
  );
}
