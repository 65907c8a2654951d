// The page's frame: it signs in, and shows the view that the address names.
import { address, linkTo } from "./address.js";
import { hasCode, listEnvironments, signIn } from "./api.js";
import { blank, button, element, fill, icon, messageOf } from "./dom.js";
import { EnvironmentsView } from "./environments.js";
import { ForksView, nameOf } from "./forks.js";
import { openDialog } from "./preview.js";
import { ProcessesView } from "./processes.js";
import { TimelineView } from "./timeline.js";

const themeKey = "envhost-theme";
const views = new Map(
  Object.entries({ timeline: TimelineView, forks: ForksView, processes: ProcessesView }),
);
const shortcuts = [
  ["j k", "Next or previous step"],
  ["n p", "Next or previous file"],
  ["/", "Search"],
  ["f", "Filter files"],
  ["s", "Unified or side by side"],
  ["c", "Compare with another point, as a shift-click does"],
  ["u", "Undo the step or turn"],
  ["U", "Redo"],
  ["r", "Restore to before the step"],
  ["t", "Light or dark"],
  ["?", "This list"],
];

/** @type {{name: string, ending: AbortController, view?: View} | undefined} */
let current;

function toggleTheme() {
  const root = document.documentElement;
  root.dataset.theme = root.dataset.theme === "dark" ? "light" : "dark";
  localStorage.setItem(themeKey, root.dataset.theme);
}

function showShortcuts() {
  const rows = shortcuts.map(([keys, meaning]) => [
    element(
      "dt",
      "",
      keys.split(" ").map((key) => element("kbd", "", key)),
    ),
    element("dd", "", meaning),
  ]);
  const dialog = openDialog(
    "Keys",
    element("dl", "keys", rows),
    element(
      "footer",
      "",
      button("Close", () => dialog.close()),
    ),
  );
}

/**
 * @param {Fleet} fleet
 * @param {string | undefined} env
 * @param {string} shown the view's name
 */
function topBar(fleet, env, shown) {
  const own = fleet.environments.find(({ id }) => id === env);
  const source = fleet.environments.find(({ id }) => id === own?.forkedFrom);
  const trail = [
    !fleet.workspace && ["Environments", undefined],
    source && [nameOf(source), source.id],
    env && [own ? nameOf(own) : env, env],
  ].filter((step) => !!step);
  document.title = `${trail.at(-1)?.[0]} · envhost`;
  const tabs = [...views.keys()].filter(
    (view) => env && (view !== "processes" || !fleet.workspace),
  );
  return element(
    "header",
    "top",
    element(
      "a",
      { className: "brand", href: "#" },
      element("img", { src: "icon.svg", alt: "" }),
      "envhost",
    ),
    element(
      "nav",
      { className: "trail", title: fleet.workspace ?? "" },
      trail.map(([name, env]) => element("a", { href: linkTo({ env }) }, name)),
    ),
    element(
      "nav",
      "tabs",
      tabs.map((view) =>
        element(
          "a",
          { href: linkTo({ env, view }), ariaCurrent: String(view === shown) },
          view[0].toUpperCase() + view.slice(1),
        ),
      ),
    ),
    button(icon("theme"), toggleTheme, { className: "quiet", title: "Light or dark (t)" }),
    button(icon("keyboard"), showShortcuts, { className: "quiet", title: "Keys (?)" }),
  );
}

/** @param {Child} content */
function showAlone(content) {
  current?.ending.abort();
  current = undefined;
  fill(document.body, content);
}

/** @param {string} reason */
function showSignedOut(reason) {
  showAlone(
    blank(
      "person",
      "Sign in with a new link",
      element("p", "", reason, " One of these prints a new one:"),
      element(
        "pre",
        "",
        `envhost ui\nenvhost --server ${new URL("..", location.href).href.slice(0, -1)} ui`,
      ),
    ),
  );
}

async function showAddress() {
  const { code, ...parts } = address();
  let reason = "This browser is not signed in, or envhost has restarted.";
  if (code !== undefined) {
    history.replaceState(null, "", linkTo(parts));
    // A used link does no harm in a browser that is signed in already.
    await signIn(code).catch((error) => {
      reason = `${messageOf(error)}.`;
    });
  }
  const { env: named, view = "timeline" } = parts;
  const name = `${named}/${view}`;
  if (current?.name === name) {
    current.view?.update?.();
    return;
  }
  current?.ending.abort();
  /** @type {NonNullable<typeof current>} */
  const own = { name, ending: new AbortController() };
  current = own;
  try {
    const fleet = await listEnvironments();
    if (current !== own) return;
    const env = named ?? (fleet.workspace && "default");
    const View = env ? (views.get(view) ?? TimelineView) : EnvironmentsView;
    own.view = new View(env ?? "", fleet, own.ending.signal);
    fill(document.body, topBar(fleet, env, view), own.view.element);
  } catch (error) {
    if (hasCode(error, "signed_out")) showSignedOut(reason);
    else
      showAlone(
        blank(
          "warning",
          "The page could not load",
          element("p", "", messageOf(error)),
          button("Try again", showAddress),
        ),
      );
  }
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
  const { target, key } = event;
  if (target instanceof HTMLInputElement && target.type === "search") {
    if (key === "Escape" || key === "Enter") target.blur();
    return;
  }
  const act = { t: toggleTheme, "?": showShortcuts, ...current?.view?.keys }[key];
  if (act) event.preventDefault();
  act?.();
}

document.documentElement.dataset.theme =
  localStorage.getItem(themeKey) ??
  (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
addEventListener("hashchange", showAddress);
addEventListener("keydown", onKey);
addEventListener("signedout", () => showSignedOut("Your sign-in has ended."));
showAddress();
