// One file of a diff: its name and actions, and below them its lines, its pictures or a reason.
import { linkTo } from "./address.js";
import { call } from "./api.js";
import { diffTable } from "./diff-table.js";
import { button, element, fill, icon, problem } from "./dom.js";
import { changeMark, count, lineCounts, size } from "./format.js";
import { preview } from "./preview.js";

/** @typedef {{isSplit: boolean, includeIgnored: boolean, noteOn?: (path: string) => Child}} Options */

const largestPicture = 8 << 20;
const pictureTypes = new Map([
  ...["png", "jpeg", "gif", "webp", "avif", "bmp"].map(
    (name) => /** @type {const} */ ([name, name]),
  ),
  ["jpg", "jpeg"],
  ["ico", "x-icon"],
  ["svg", "svg+xml"],
]);

/** @param {Child[]} text */
const remark = (...text) => element("p", "remark", text);

/**
 * A picture in an img element runs no script, even if it is SVG.
 * @param {string} type
 * @param {"Before" | "After"} name
 * @param {string} [base64]
 */
function picture(type, name, base64) {
  if (!base64) return undefined;
  const caption = element("figcaption", "", name);
  const image = element("img", {
    alt: name,
    src: `data:image/${type};base64,${base64}`,
    onload: () =>
      caption.append(
        ` · ${image.naturalWidth} × ${image.naturalHeight} · ${size(atob(base64).length)}`,
      ),
    onerror: () => caption.append(" · not a picture that the browser can show"),
  });
  return element("figure", name.toLowerCase(), image, caption);
}

/**
 * @param {Span} span
 * @param {FileChange} file
 * @param {Options} options
 * @returns {Promise<Child>}
 */
async function bodyOf(
  { environment, id, to },
  { path, change, files },
  { isSplit, includeIgnored },
) {
  if (/(^|\/)\.git\/$/.test(path))
    return remark("Git's own files, which are compared by what they mean.");
  if (path.endsWith("/")) {
    return remark(
      files
        ? `${count(files, "file")} changed in this folder, which git ignores.`
        : `A folder was ${change}.`,
    );
  }
  const type = pictureTypes.get(path.slice(path.lastIndexOf(".") + 1).toLowerCase());
  const values = { id, to, path, includeIgnored, maxBytes: type ? largestPicture : undefined };
  const versions = await call(environment, "compare_file", values);
  if (versions.hidden)
    return remark(
      path.startsWith("/")
        ? "Outside the workspace, contents are hidden like those of ignored files."
        : "Git ignores this file, so its contents are hidden.",
    );
  const start = versions.patch.search(/^@@/m);
  const header = start < 0 ? versions.patch : versions.patch.slice(0, start);
  const modes = /^old mode \d*(\d{3})\nnew mode \d*(\d{3})/m.exec(header);
  const pictures = type
    ? [picture(type, "Before", versions.before), picture(type, "After", versions.after)]
    : [];
  const parts = [
    modes && remark(`The mode changed from ${modes[1]} to ${modes[2]}.`),
    /^\w+ file mode 120000/m.test(versions.patch) && remark("A symbolic link."),
    pictures.some(Boolean) && element("div", "pictures", pictures),
    start >= 0 && diffTable(path, versions, isSplit && change === "modified"),
  ].filter(Boolean);
  if (parts.length > 0) return parts;
  if (/^Binary files/m.test(header))
    return remark("This file is binary, or too large to compare by lines.");
  return remark(header ? "An empty file." : "No contents to compare.");
}

/**
 * @param {Span} span
 * @param {FileChange} file
 * @param {Options} options
 */
export function fileCard(span, file, options) {
  const { environment, id } = span;
  const { path } = file;
  const restore = () =>
    preview({
      environment,
      operation: "restore_checkpoint",
      values: { id, paths: [path] },
      verb: "Restore",
      subject: [element("code", "", path), " goes back to how it was before these changes."],
    });
  const body = element("div", "lines", element("div", "loading"));
  const card = element(
    "details",
    { className: "card", open: true },
    element(
      "summary",
      "",
      icon("chevron"),
      changeMark(file),
      element("code", "name", path),
      options.noteOn?.(path),
      lineCounts([file]),
      element(
        "a",
        { className: "button quiet", href: linkTo({ env: environment, path }) },
        "History",
      ),
      !id.startsWith("turn:") &&
        button(path.endsWith("/") ? "Restore folder" : "Restore file", restore, {
          className: "quiet",
        }),
    ),
    body,
  );
  const loaded = bodyOf(span, file, options)
    .catch(problem)
    .then((content) => fill(body, content));
  return { card, loaded };
}
