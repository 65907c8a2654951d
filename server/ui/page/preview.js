// The dialog before each undo, redo, restore and merge. It shows what a dry run says would change.
import { call, hasCode } from "./api.js";
import { button, element, fill, icon, messageOf, problem } from "./dom.js";
import { titleOf } from "./entry.js";
import { changeMark, count } from "./format.js";

/**
 * @typedef {object} Action
 * @property {string} environment
 * @property {"undo" | "redo" | "restore_checkpoint" | "merge"} operation
 * @property {{step?: string, [name: string]: unknown}} values
 * @property {string} verb
 * @property {Child} [subject]
 * @property {() => void} [onDone]
 */

/**
 * @param {string} title
 * @param {Child[] | undefined} items
 * @param {number} [total]
 */
function listing(title, items = [], total = items.length) {
  return (
    total > 0 &&
    element(
      "section",
      "",
      element("h3", "", title),
      element(
        "ul",
        "",
        items.map((item) => element("li", "", item)),
        total > items.length &&
          element("li", "", `and ${count(total - items.length, "more", "more")}`),
      ),
    )
  );
}

const opposites = /** @type {const} */ ({
  added: "deleted",
  deleted: "added",
  modified: "modified",
});

/**
 * What going back does to each path is the opposite of what was done to it since.
 * @param {Action} action
 * @param {Trial} trial
 */
async function effectsOf({ environment, operation, values }, { plan, present }) {
  if (operation === "merge") return new Map();
  const span = plan.step
    ? { id: values.step ?? plan.step.id, onlyStep: true }
    : { id: plan.id, to: present };
  const { files } = await call(environment, "diff_checkpoint", {
    ...span,
    stat: true,
    includeIgnored: true,
  });
  return new Map(
    files.map(({ path, change }) => [path, changeMark({ path, change: opposites[change] })]),
  );
}

/**
 * @param {Restored} plan
 * @param {Map<string, Child>} effects
 */
function describe(plan, effects) {
  const left = plan.notCaptured.filter(({ reason }) => reason !== "cache");
  return [
    listing(
      `${count(plan.changeCount, "path")} will change`,
      plan.changed.map((path) => [effects.get(path), path]),
      plan.changeCount,
    ),
    listing("Later edits are kept in", plan.merged),
    listing("Git", plan.git),
    listing("Git refs that stay, since outside work moved them", plan.keptRefs),
    listing(
      "No checkpoint holds these",
      left.map(
        ({ path, reason, missing }) =>
          `${path} (${reason.replaceAll("_", " ")}, ${missing ? "stays lost" : "left as it is"})`,
      ),
    ),
  ];
}

/**
 * Opens a modal dialog, which removes itself when it closes.
 * @param {string} title
 * @param {Child[]} content
 */
export function openDialog(title, ...content) {
  const dialog = element(
    "dialog",
    { ariaLabel: title, onclose: () => dialog.remove() },
    element("h2", "", title),
    content,
  );
  document.body.appendChild(dialog).showModal();
  return dialog;
}

/** @param {string} text */
function announce(text) {
  const toast = document.body.appendChild(
    element("p", { className: "toast", role: "status" }, text),
  );
  setTimeout(() => toast.remove(), 5000);
}

/** @typedef {{present: string, plan: Restored, conflict?: string, running?: Entry}} Trial */

/**
 * Whether going ahead now would do anything but what the earlier preview showed.
 * @param {string} environment
 * @param {Trial} earlier
 * @param {Trial} later
 */
async function differs(environment, earlier, later) {
  /** @param {Trial} trial */
  const meaning = ({ conflict, plan, running }) =>
    JSON.stringify([
      conflict,
      plan.id,
      plan.changed,
      plan.changeCount,
      plan.git,
      running?.sequence,
    ]);
  if (meaning(earlier) !== meaning(later)) return true;
  if (earlier.present === later.present) return false;
  const { changed, changeCount } = later.plan;
  const range = { id: earlier.present, to: later.present, stat: true, includeIgnored: true };
  const { files, truncated } = await call(environment, "diff_checkpoint", range);
  return (
    truncated || changeCount > changed.length || files.some(({ path }) => changed.includes(path))
  );
}

/** @param {Action} action */
export async function preview(action) {
  const { environment, operation, values, verb, subject, onDone } = action;
  const body = element("div", "plan", element("div", "loading"));
  const cancel = button("Cancel", () => dialog.close());
  const footer = element("footer", "", cancel);
  const dialog = openDialog(verb, body, footer);

  /** @returns {Promise<Trial>} */
  async function tryOut() {
    const { id: present } = await call(environment, "capture_present", {});
    const { entries } = await call(environment, "read_timeline", { limit: 20 });
    // A background process, such as a dev server, is meant to outlast changes to its files.
    const running = entries.find((one) => one.running && !one.operation.endsWith("_process"));
    try {
      return {
        present,
        running,
        plan: await call(environment, operation, { ...values, dryRun: true }),
      };
    } catch (error) {
      if (!hasCode(error, "conflict")) throw error;
      const plan = await call(environment, operation, { ...values, dryRun: true, force: true });
      const conflict = messageOf(error)
        .replace(", so nothing was changed", "")
        .replace(/; with force, .*$/, ".");
      return { present, running, plan, conflict };
    }
  }

  /** @param {unknown} error */
  function fail(error) {
    fill(body, problem(error));
    fill(footer, cancel);
    cancel.focus();
  }

  /**
   * @param {Trial} trial
   * @param {boolean} isNew
   */
  async function show(trial, isNew) {
    const { plan, conflict, running } = trial;
    const effects = await effectsOf(action, trial);
    const isEmpty = plan.changeCount === 0 && !plan.git?.length;
    const confirm = button(
      conflict || running ? `${verb} anyway` : verb,
      async () => {
        confirm.disabled = true;
        try {
          // An agent may have gone on working while the person read the preview.
          const latest = await tryOut();
          if (await differs(environment, trial, latest)) return await show(latest, true);
          const done = await call(environment, operation, { ...values, force: !!conflict });
          dialog.close();
          onDone?.();
          announce(`Done: ${count(done.changeCount, "path")} changed.`);
          dispatchEvent(new Event("changed"));
        } catch (error) {
          fail(error);
        }
      },
      { className: conflict ? "danger" : "primary" },
    );
    fill(
      body,
      element("p", "subject", subject ?? (plan.step && ["This takes back ", titleOf(plan.step)])),
      isNew &&
        element(
          "p",
          "notice warn",
          icon("warning"),
          "Files have changed meanwhile. This is the new preview.",
        ),
      conflict &&
        element("p", { className: "notice bad", role: "alert" }, icon("warning"), conflict),
      running &&
        element(
          "p",
          "notice warn",
          icon("warning"),
          element(
            "span",
            "",
            titleOf(running),
            " is still running, and would go on with the changed files. Stop it first.",
          ),
        ),
      isEmpty ? element("p", "", "No file would change.") : describe(plan, effects),
      !isEmpty &&
        element("p", "aside", "The present is saved first, so you can take this back too."),
    );
    fill(footer, cancel, confirm);
    (conflict || running || isNew ? cancel : confirm).focus();
  }

  await tryOut()
    .then((trial) => show(trial, false))
    .catch(fail);
}
