// Builds elements. Strings only ever become text nodes, so nothing that a user wrote is markup.

/** Characters that reorder the text around them could disguise a command, so they are spelled out. */
const reordering = /[\u202a-\u202e\u2066-\u2069]/g;

/**
 * @param {Child} child
 * @returns {(Node | string)[]}
 */
function nodesOf(child) {
  if (Array.isArray(child)) return child.flatMap(nodesOf);
  if (child instanceof Node) return [child];
  if (child === false || child === null || child === undefined) return [];
  return [String(child).replace(reordering, (mark) => `<U+${mark.charCodeAt(0).toString(16)}>`)];
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...nodesOf(children));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} properties a string is the class
 * @param {Child[]} children
 */
export function element(tag, properties, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, typeof properties === "string" ? { className: properties } : properties);
  fill(made, children);
  return made;
}

const drawings = {
  command: "M3 4.5 6.5 8 3 11.5M8.5 12H13",
  edit: "m3 13 .7-3L11 2.7 13.3 5 6 12.3zM9.5 4.2l2.3 2.3",
  prompt: "M2.5 3h11v8h-6l-3 2.5V11h-2z",
  person: "M8 8a2.5 2.5 0 1 0 0-5 2.5 2.5 0 0 0 0 5M3 13.5c.5-4 9.5-4 10 0",
  undo: "M6 3 3 6l3 3M3 6h6.5a3.5 3.5 0 0 1 0 7H7",
  redo: "m10 3 3 3-3 3M13 6H6.5a3.5 3.5 0 0 0 0 7H9",
  history: "M8 5v3.2l2 1.3M2.7 8a5.4 5.4 0 1 0 1.6-3.8L2.5 6M2.5 3v3h3",
  fork: "M4.5 2.5v11M11.5 2.5V5c0 3-7 2-7 5.5",
  compare: "M2.5 5.5h10L10 3M13.5 10.5h-10L6 13",
  flag: "M4 14V2.5h8L10 5.5l2 3H4",
  globe: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2M2 8h12M8 2c-3 3-3 9 0 12 3-3 3-9 0-12",
  warning: "M8 2.5 14 13H2zM8 6.5v3M8 11.2v.1",
  chevron: "m6 4 4 4-4 4",
  theme: "M13.5 9.5A5.8 5.8 0 0 1 6.5 2.5a5.8 5.8 0 1 0 7 7",
  keyboard: "M1.5 4h13v8h-13zM4 6.5h.1M6.7 6.5h.1M9.3 6.5h.1M12 6.5h.1M5 9.5h6",
  close: "m4 4 8 8M12 4l-8 8",
  server: "M2.5 3h11v4h-11zM2.5 9h11v4h-11zM5 5h.1M5 11h.1",
};

/** @typedef {keyof typeof drawings} IconName */

/** @param {IconName} name */
export function icon(name) {
  const space = "http://www.w3.org/2000/svg";
  const picture = document.createElementNS(space, "svg");
  picture.setAttribute("viewBox", "0 0 16 16");
  picture.setAttribute("class", `icon icon-${name}`);
  picture.ariaHidden = "true";
  picture.appendChild(document.createElementNS(space, "path")).setAttribute("d", drawings[name]);
  return picture;
}

/**
 * @param {Child} label
 * @param {() => void} onclick
 * @param {Partial<HTMLButtonElement>} [properties]
 */
export function button(label, onclick, properties) {
  return element("button", { type: "button", onclick, ...properties }, label);
}

/**
 * What stands in for a view that has nothing to show.
 * @param {IconName} picture
 * @param {string} title
 * @param {Child[]} advice
 */
export function blank(picture, title, ...advice) {
  return element("div", "blank", icon(picture), element("h2", "", title), advice);
}

/** @param {unknown} error */
export function messageOf(error) {
  const text = error instanceof Error ? error.message : String(error);
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** @param {unknown} error */
export function problem(error) {
  return element(
    "p",
    { className: "notice bad", role: "alert" },
    icon("warning"),
    messageOf(error),
  );
}

/**
 * Calls `act` each time that `target` comes near the visible part of the page.
 * @param {Element} target
 * @param {() => void} act
 */
export function whenSeen(target, act) {
  const observer = new IntersectionObserver((seen) => seen.at(-1)?.isIntersecting && act());
  observer.observe(target);
  // Observing anew reports the present state, for a target that is still in view after `act`.
  return () => {
    observer.disconnect();
    observer.observe(target);
  };
}
