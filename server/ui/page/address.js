// The page's state lies in the URL's fragment, so that links, reloads and the back button work.

/** @typedef {"code" | "env" | "view" | "step" | "to" | "path" | "process"} Part */
/** @typedef {Partial<Record<Part, string>>} Address */

/** @returns {Address} */
export function address() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/** @param {Address} parts */
export function linkTo(parts) {
  const given = Object.entries(parts).filter(([, value]) => value !== undefined);
  return `#${new URLSearchParams(given)}`;
}

/**
 * Changes these parts and keeps the rest.
 * @param {Address} parts
 */
export function go(parts) {
  location.hash = linkTo({ ...address(), ...parts });
}
