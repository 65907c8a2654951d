// The process of a host that only this program uses. The host ends with its input, and so also when
// this program exits or is killed.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { accessSync, constants, statSync } from "node:fs";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { errorFrom, InvalidArgumentError, NotFoundError, UnavailableError } from "./errors.js";
import { isTable, refuseUnknownOptions, type Settings, toToml } from "./settings.js";
import type { Logger } from "./shapes.js";
import { parseJson, Transport } from "./transport.js";

export interface StartOptions {
  workspace?: string;
  pipeline?: string;
  session?: string;
  /** Gets the host's warnings and errors, or what ENVHOST_LOG asks for. By default stderr does. */
  logger?: Logger;
}

const METHODS: Record<string, keyof Logger> = { debug: "debug", info: "info", error: "error" };

function isProgram(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

/** The envhost program: the package's own, else $ENVHOST_PROGRAM, else the one on PATH. */
export function findProgram(): string {
  const own = `../native/${process.platform}-${process.arch}/bin/envhost`;
  const packaged = fileURLToPath(new URL(own, import.meta.url));
  if (isProgram(packaged)) return packaged;
  // A relative entry of PATH could name a folder that an agent writes to.
  const folders = (process.env.PATH ?? "").split(path.delimiter).filter(path.isAbsolute);
  const found =
    process.env.ENVHOST_PROGRAM ||
    folders.map((folder) => path.join(folder, "envhost")).find(isProgram);
  if (found) return found;
  throw new NotFoundError("the envhost program is not on PATH; install it, or set ENVHOST_PROGRAM");
}

function forwardLog(line: string, logger?: Logger): void {
  const record = parseJson(line);
  const { level, message = line, time: _, ...fields } = isTable(record) ? record : ({} as Settings);
  const details = Object.keys(fields).length ? ` ${JSON.stringify(fields)}` : "";
  const text = `envhost: ${message}${details}`;
  // The default is never stdout, which may carry a protocol such as MCP.
  if (logger) logger[METHODS[String(level)] ?? "warn"](text);
  else console.error(text);
}

/** Resolves with the first line of stdout, or with nothing if the program ends before that. */
function greetingOf(child: ChildProcessWithoutNullStreams): Promise<string> {
  return new Promise((resolve, reject) => {
    createInterface({ input: child.stdout }).once("line", resolve);
    child.once("close", () => resolve(""));
    child.on("error", (cause) => {
      reject(new UnavailableError(`cannot run ${child.spawnfile}: ${cause.message}`, { cause }));
    });
  });
}

export class PrivateHost {
  /** @internal */
  transport!: Transport;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #ended: Promise<unknown>;

  private constructor(args: string[], secrets: Record<string, string>, logger?: Logger) {
    this.#child = spawn(findProgram(), ["--json", ...args, "serve", "--private"], {
      env: { ENVHOST_LOG: "warning", ...process.env, ...secrets },
      // In a session of its own, the host leaves Ctrl-C for this program to handle.
      detached: true,
    });
    this.#ended = new Promise((resolve) =>
      this.#child.once("exit", resolve).once("error", resolve),
    );
    createInterface({ input: this.#child.stderr }).on("line", (line) => forwardLog(line, logger));
  }

  static async start(config: string | Settings | undefined, options: StartOptions) {
    const { workspace, pipeline, session, logger, ...others } = options;
    refuseUnknownOptions(others, "workspace, pipeline, session and logger");
    const launch = (file: string | undefined, secrets = {}) => {
      const args = Object.entries({ workspace, pipeline, session, config: file })
        .filter(([, value]) => value !== undefined)
        .map(([name, value]) => {
          if (typeof value === "string" && /^[^\0]+$/.test(value)) return `--${name}=${value}`;
          throw new InvalidArgumentError(`${name} must be text that is not empty and has no NUL`);
        });
      return new PrivateHost(args, secrets, logger).#greet();
    };
    if (!isTable(config)) return launch(config);

    const { text, secrets } = toToml(config);
    // Only this user can enter the folder, and it lasts only while the host starts.
    const folder = await mkdtemp(path.join(tmpdir(), "envhost-"));
    try {
      const file = path.join(folder, "settings.toml");
      await writeFile(file, text);
      return await launch(file, secrets);
    } finally {
      await rm(folder, { recursive: true, force: true });
    }
  }

  /** Resolves once the host's environments are gone. */
  async end(): Promise<void> {
    this.#child.ref();
    this.#child.stdin.destroy();
    await this.#ended;
  }

  async #greet(): Promise<this> {
    const child = this.#child;
    try {
      const greeting = parseJson(await greetingOf(child));
      const { url, token, error } = isTable(greeting) ? greeting : ({} as Settings);
      if (typeof url !== "string" || typeof token !== "string") {
        const failure = `${child.spawnfile} did not start; the log may say why`;
        throw errorFrom(error) ?? new UnavailableError(failure);
      }
      this.transport = new Transport(url, token);
    } catch (error) {
      child.kill();
      await this.end();
      throw error;
    }
    // A program that never closes its host must still be able to exit.
    child.unref();
    for (const pipe of [child.stdin, child.stdout, child.stderr]) (pipe as Socket).unref();
    return this;
  }
}
