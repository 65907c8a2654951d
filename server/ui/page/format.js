// Numbers and times as people read them.
import { element } from "./dom.js";

/**
 * @param {number} number
 * @param {string} one
 * @param {string} [many]
 */
export function count(number, one, many = `${one}s`) {
  return `${number.toLocaleString("en")} ${number === 1 ? one : many}`;
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${ms} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${(bytes / 1024 ** power).toFixed(power && 1)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const calendar = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** @param {string} text in RFC 3339 */
export function moment(text) {
  const date = new Date(text);
  const isToday = date.toDateString() === new Date().toDateString();
  return element(
    "time",
    { dateTime: text, title: text },
    (isToday ? clock : calendar).format(date),
  );
}

/** @param {FileChange[]} files */
export function lineCounts(files) {
  const added = files.reduce((sum, file) => sum + (file.addedLines ?? 0), 0);
  const deleted = files.reduce((sum, file) => sum + (file.deletedLines ?? 0), 0);
  return element(
    "span",
    "counts",
    added > 0 && element("span", "added", `+${added.toLocaleString("en")}`),
    deleted > 0 && element("span", "deleted", `−${deleted.toLocaleString("en")}`),
  );
}

/** @param {FileChange} file */
export function changeMark({ change }) {
  return element("span", { className: `mark ${change}`, title: change }, change[0].toUpperCase());
}
