// The diffs of many files, one below the other. They are fetched as the reader nears them.
import { button, element, fill, whenSeen } from "./dom.js";
import { fileCard } from "./file-card.js";
import { count } from "./format.js";

const filesAtOnce = 6;

export class DiffList {
  #earlier = element("div", "earlier");
  #cards = element("div", "cards");
  #end = element("div", "end");
  element = element(
    "div",
    { className: "diffs", tabIndex: 0, onscroll: () => this.#follow() },
    this.#earlier,
    this.#cards,
    this.#end,
  );
  /** The index of the file that the reader is at. */
  current = 0;
  #first = 0;
  #isLoading = false;
  /** Where a jump has left the list, which may be short of the file if that is near the end. */
  #jumpedTo = -1;

  /**
   * @param {Span} span
   * @param {FileChange[]} files
   * @param {import("./file-card.js").Options} options
   * @param {(index: number) => void} onCurrent
   */
  constructor(span, files, options, onCurrent) {
    this.span = span;
    this.files = files;
    this.options = options;
    this.onCurrent = onCurrent;
    this.watchEnd = whenSeen(this.#end, () => this.#isLoading || this.#extend());
  }

  /** @param {number} by */
  move(by) {
    this.jumpTo(Math.max(0, Math.min(this.files.length - 1, this.current + by)));
  }

  /** @param {number} index */
  jumpTo(index) {
    const card = this.#cards.children[index - this.#first];
    if (card) {
      card.scrollIntoView();
    } else {
      this.#first = index;
      fill(this.#cards);
      const back = () => this.jumpTo(Math.max(0, index - filesAtOnce));
      fill(this.#earlier, index > 0 && button(`${count(index, "earlier file")} above`, back));
      this.#extend();
    }
    this.#jumpedTo = this.element.scrollTop;
    this.current = index;
    this.onCurrent(index);
  }

  async #extend() {
    const start = this.#first + this.#cards.children.length;
    const added = this.files
      .slice(start, start + filesAtOnce)
      .map((file) => fileCard(this.span, file, this.options));
    if (added.length === 0) return;
    this.#isLoading = true;
    this.#cards.append(...added.map(({ card }) => card));
    await Promise.all(added.map(({ loaded }) => loaded));
    this.#isLoading = false;
    this.watchEnd();
  }

  #follow() {
    if (this.element.scrollTop === this.#jumpedTo) return;
    this.#jumpedTo = -1;
    const top = this.element.getBoundingClientRect().top + 40;
    const index = [...this.#cards.children].findIndex(
      (card) => card.getBoundingClientRect().bottom > top,
    );
    if (index >= 0 && this.#first + index !== this.current) {
      this.current = this.#first + index;
      this.onCurrent(this.current);
    }
  }
}
