// The dialog before each undo, redo, restore and merge. It shows what a dry run says would change.
import { call, hasCode } from "./api.js";
import { button, element, fill, icon, messageOf, problem } from "./dom.js";
import { titleOf } from "./entry.js";
import { count } from "./format.js";

/**
 * @typedef {object} Action
 * @property {string} environment
 * @property {"undo" | "redo" | "restore_checkpoint" | "merge"} operation
 * @property {object} values
 * @property {string} verb
 * @property {Child} [subject]
 */

/**
 * @param {string} title
 * @param {string[] | undefined} items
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

/** @param {Restored} plan */
function describe(plan) {
  const left = plan.notCaptured.filter(({ reason }) => reason !== "cache");
  return [
    listing(`${count(plan.changeCount, "path")} will change`, plan.changed, plan.changeCount),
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

/** @param {Action} action */
export async function preview({ environment, operation, values, verb, subject }) {
  const body = element("div", "plan", element("div", "loading"));
  const cancel = button("Cancel", () => dialog.close());
  const footer = element("footer", "", cancel);
  const dialog = openDialog(verb, body, footer);

  /** @returns {Promise<{plan: Restored, conflict?: string}>} */
  async function tryOut() {
    try {
      return { plan: await call(environment, operation, { ...values, dryRun: true }) };
    } catch (error) {
      if (!hasCode(error, "conflict")) throw error;
      const plan = await call(environment, operation, { ...values, dryRun: true, force: true });
      return { plan, conflict: messageOf(error).replace(/; with force, .*$/, ".") };
    }
  }

  /** @param {unknown} error */
  function fail(error) {
    fill(body, problem(error));
    fill(footer, cancel);
    cancel.focus();
  }

  /**
   * @param {Awaited<ReturnType<tryOut>>} trial
   * @param {boolean} isNew
   */
  function show(trial, isNew) {
    const { plan, conflict } = trial;
    const isEmpty = plan.changeCount === 0 && !plan.git?.length;
    const confirm = button(
      conflict ? `${verb} anyway` : verb,
      async () => {
        confirm.disabled = true;
        try {
          // An agent may have gone on working while the person read the preview.
          const latest = await tryOut();
          const meaning = (/** @type {typeof trial} */ one) =>
            JSON.stringify([
              one.conflict,
              one.plan.changed,
              one.plan.changeCount,
              one.plan.git,
              one.plan.step,
            ]);
          if (meaning(latest) !== meaning(trial)) return show(latest, true);
          const done = await call(environment, operation, { ...values, force: !!conflict });
          dialog.close();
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
      isEmpty ? element("p", "", "No file would change.") : describe(plan),
      !isEmpty &&
        element("p", "aside", "The present is saved first, so you can take this back too."),
    );
    fill(footer, cancel, confirm);
    (conflict || isNew ? cancel : confirm).focus();
  }

  await tryOut().then((trial) => show(trial, false), fail);
}
