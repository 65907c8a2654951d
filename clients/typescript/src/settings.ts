// Hands a private host its settings.

import { InvalidArgumentError } from "./errors.js";

/** What a TOML file of settings would hold, under the same names. */
export type Settings = Record<string, unknown>;
type Variables = Record<string, string>;

const SECRET_KEYS = ["api_key", "token"];
const HOSTS_OWN_KEYS = ["pipeline", "pipelines", "plugin_path", "server"];

export function isTable(value: unknown): value is Settings {
  if (typeof value !== "object" || value === null) return false;
  return [Object.prototype, null].includes(Object.getPrototypeOf(value));
}

function quoted(text: string): string {
  return JSON.stringify(text).replaceAll("\x7f", "\\u007f");
}

function pairsOf(table: Settings, secrets: Variables): string[] {
  return Object.entries(table)
    .filter(([, value]) => value !== undefined && value !== null)
    .map(([key, value]) => {
      if (!SECRET_KEYS.includes(key) || typeof value !== "string") {
        return `${quoted(key)} = ${tomlOf(key, value, secrets)}`;
      }
      // The host keeps such a variable from its commands.
      const variable = `ENVHOST_SECRET_${Object.keys(secrets).length}`;
      secrets[variable] = value;
      return `${key} = "\${${variable}}"`;
    });
}

function tomlOf(key: string, value: unknown, secrets: Variables): string {
  // The host would take ${ for the start of a variable.
  if (typeof value === "string") return quoted(value.replaceAll("${", (start) => `$${start}`));
  if (typeof value === "boolean" || Number.isFinite(value)) return String(value);
  if (isTable(value)) return `{${pairsOf(value, secrets).join(", ")}}`;
  if (Array.isArray(value))
    return `[${value.map((item) => tomlOf(key, item, secrets)).join(", ")}]`;
  throw new InvalidArgumentError(
    `the setting ${quoted(key)} must be text, a finite number, a boolean, an array or a plain object`,
  );
}

/** The file's text, which holds no secret, and the variables that it names in their place. */
export function toToml(settings: Settings): { text: string; secrets: Variables } {
  const secrets: Variables = {};
  return { text: `${pairsOf(settings, secrets).join("\n")}\n`, secrets };
}

/** Whoever gives a policy's table believes that it is in force, and the host only warns. */
export function refuseIdleTables(tables: Settings, pipeline: readonly string[]): void {
  const named = isTable(tables.pipelines) ? Object.values(tables.pipelines) : [];
  const elsewhere = named.flatMap((each) => (isTable(each) ? each.pipeline : []));
  const used = new Set([...HOSTS_OWN_KEYS, ...pipeline, ...elsewhere]);
  for (const [name, table] of Object.entries(tables)) {
    if (!used.has(name) && isTable(table)) {
      throw new InvalidArgumentError(
        `tables.${name} would have no effect, since that plugin is not in use; if it is a ` +
          `middleware, pass middleware: ${JSON.stringify([name, ...pipeline.slice(0, -1)])}`,
      );
    }
  }
}

/** A misspelt option would otherwise be ignored, and with it a limit that its author relies on. */
export function refuseUnknownOptions(others: object, known: string): void {
  const [name] = Object.keys(others);
  if (name !== undefined) {
    throw new InvalidArgumentError(`there is no option ${quoted(name)}; there are ${known}`);
  }
}
