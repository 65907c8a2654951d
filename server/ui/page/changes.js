// The changes of a step or a range: a tree of the files, beside their diffs.
import { call } from "./api.js";
import { DiffList } from "./diff-list.js";
import { blank, button, element, fill, icon, problem } from "./dom.js";
import { FileTree } from "./file-tree.js";
import { count, lineCounts } from "./format.js";

const layoutKey = "envhost-layout";
/** The list of files takes half of this, which is room for about 100,000. */
const listBytes = 16 << 20;

/**
 * @param {Span} span
 * @param {boolean} includeIgnored
 */
export async function listChanges({ environment, id, to, paths }, includeIgnored) {
  const values = { id, to, paths, includeIgnored, onlyStep: !to, stat: true, maxBytes: listBytes };
  const listing = await call(environment, "diff_checkpoint", values);
  // The tree needs each folder's files next to each other.
  listing.files.sort((one, other) => (one.path < other.path ? -1 : 1));
  return listing;
}

export class Changes {
  element = element("div", "changes");
  #isSplit = (localStorage.getItem(layoutKey) ?? (innerWidth >= 1400 ? "split" : "")) === "split";
  #includeIgnored = false;
  #summary = element("span", "summary");
  #layout = element("div", "segments");
  #content = element("div", "content");
  #filter = element("input", {
    type: "search",
    placeholder: "Filter files",
    ariaLabel: "Filter files",
    oninput: () => this.#show(),
  });
  /** @type {DiffList | undefined} */
  #diffs;

  /** @param {Span} span */
  static async load(span) {
    return new Changes(span, await listChanges(span, false));
  }

  /**
   * @param {Span} span
   * @param {Results["diff_checkpoint"]} listing
   */
  constructor(span, listing) {
    this.span = span;
    this.listing = listing;
    const ignored = element("input", {
      type: "checkbox",
      onchange: () => this.#showIgnored(ignored.checked),
    });
    const label = element(
      "label",
      { title: "They often hold secrets" },
      ignored,
      "Show ignored files",
    );
    fill(
      this.element,
      element("div", "tools", this.#filter, this.#summary, label, this.#layout),
      this.#content,
    );
    this.#show();
  }

  /** @param {number} by */
  move(by) {
    this.#diffs?.move(by);
  }

  focusFilter() {
    this.#filter.select();
  }

  toggleLayout() {
    this.#isSplit = !this.#isSplit;
    localStorage.setItem(layoutKey, this.#isSplit ? "split" : "unified");
    this.#show(this.#diffs?.current);
  }

  /** @param {boolean} includeIgnored */
  async #showIgnored(includeIgnored) {
    this.#includeIgnored = includeIgnored;
    try {
      const listing = await listChanges(this.span, includeIgnored);
      if (includeIgnored !== this.#includeIgnored) return;
      this.listing = listing;
      this.#show();
    } catch (error) {
      fill(this.#content, problem(error));
    }
  }

  #show(start = 0) {
    const wanted = this.#filter.value.toLowerCase();
    const files = this.listing.files.filter((file) => file.path.toLowerCase().includes(wanted));
    const cut = this.listing.truncated && "The first ";
    fill(this.#summary, cut, count(files.length, "path"), lineCounts(files));
    fill(
      this.#layout,
      ["Unified", "Side by side"].map((name, index) => {
        const isOn = this.#isSplit === (index === 1);
        return button(name, () => isOn || this.toggleLayout(), { ariaPressed: String(isOn) });
      }),
    );
    const git = (this.listing.git ?? []).map((line) =>
      element("p", "notice", icon("fork"), element("span", "", "Git: ", line)),
    );
    if (files.length === 0) {
      this.#diffs = undefined;
      fill(
        this.#content,
        element("div", "diffs", git, blank("edit", wanted ? "No file matches" : "No file differs")),
      );
      return;
    }
    const tree = new FileTree(files, (index) => diffs.jumpTo(index));
    const options = { isSplit: this.#isSplit, includeIgnored: this.#includeIgnored };
    const diffs = new DiffList(this.span, files, options, (index) => tree.mark(index));
    diffs.element.prepend(...git);
    this.#diffs = diffs;
    fill(this.#content, tree.element, diffs.element);
    diffs.jumpTo(start);
  }
}
