// The changed files as a tree. Only the rows in view exist, so that any number of files is quick.
import { button, element, fill, icon } from "./dom.js";
import { changeMark } from "./format.js";

const rowHeight = 26;

/** @typedef {{name: string, depth: number, path: string, index?: number}} Row a file has an index */

export class FileTree {
  #window = element("div", "window");
  #space = element("div", "space", this.#window);
  element = element(
    "nav",
    { className: "tree", ariaLabel: "Changed files", onscroll: () => this.#draw() },
    this.#space,
  );
  /** @type {Set<string>} */
  #closed = new Set();
  /** @type {Row[]} */
  #rows = [];
  #marked = 0;

  /**
   * @param {FileChange[]} files with those of one folder next to each other
   * @param {(index: number) => void} choose
   */
  constructor(files, choose) {
    this.files = files;
    this.choose = choose;
    this.#arrange();
    new ResizeObserver(() => this.#draw()).observe(this.element);
  }

  /** @param {number} index */
  mark(index) {
    this.#marked = index;
    const top = this.#rows.findIndex((row) => row.index === index) * rowHeight;
    const { scrollTop, clientHeight } = this.element;
    if (top >= 0 && (top < scrollTop || top > scrollTop + clientHeight - 2 * rowHeight)) {
      this.element.scrollTop = top - clientHeight / 2;
    }
    this.#draw();
  }

  #arrange() {
    this.#rows = [];
    /** @type {string[]} */
    let open = [];
    this.files.forEach(({ path }, index) => {
      // A folder that is listed as one change ends in a slash, and is a leaf here.
      const names = path.split(/(?<=\/)(?!$)/);
      let prefix = "";
      let isShared = true;
      for (const [depth, name] of names.entries()) {
        prefix += name;
        const isLeaf = depth === names.length - 1;
        isShared &&= !isLeaf && depth < open.length - 1 && open[depth] === name;
        if (!isShared)
          this.#rows.push({ name, depth, path: prefix, index: isLeaf ? index : undefined });
        if (this.#closed.has(prefix)) break;
      }
      open = names;
    });
    this.#space.style.height = `${this.#rows.length * rowHeight}px`;
  }

  /** @param {string} path */
  #toggle(path) {
    if (!this.#closed.delete(path)) this.#closed.add(path);
    this.#arrange();
    this.#draw();
  }

  #draw() {
    const first = Math.max(0, Math.floor(this.element.scrollTop / rowHeight) - 5);
    const shown = this.#rows.slice(first, first + this.element.clientHeight / rowHeight + 12);
    const focused = this.#window.querySelector(":focus")?.getAttribute("title");
    const buttons = shown.map(({ name, depth, path, index }) => {
      const row =
        index === undefined
          ? button(
              [icon("chevron"), element("span", "", name.slice(0, -1) || "/")],
              () => this.#toggle(path),
              {
                ariaExpanded: String(!this.#closed.has(path)),
              },
            )
          : button(
              [changeMark(this.files[index]), element("span", "", name)],
              () => this.choose(index),
              {
                ariaCurrent: String(index === this.#marked),
              },
            );
      row.title = path;
      row.style.paddingLeft = `${8 + Math.min(depth, 10) * 12}px`;
      return row;
    });
    this.#window.style.top = `${first * rowHeight}px`;
    fill(this.#window, buttons);
    buttons.find((row) => row.title === focused)?.focus({ preventScroll: true });
  }
}
