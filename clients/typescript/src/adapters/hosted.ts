// The ExecutionAdapter's methods, as operations of an environment.

import { posix } from "node:path";
import type { Environment } from "../environment.js";
import {
  EnvhostError,
  InvalidArgumentError,
  OutsideWorkspaceError,
  TooLargeError,
} from "../errors.js";
import type { Connection } from "./connection.js";
import type * as api from "./interface.js";

const USUAL_MAX_SIZE = 1024 * 1024;
const LARGEST_READ = 100 * 1024 * 1024;
// The host edits no larger file, so there is no need to read further.
const LARGEST_EDITED_FILE = 64 * 1024 * 1024;

function checked(encoding?: string): BufferEncoding {
  if (!encoding) return "utf8";
  if (Buffer.isEncoding(encoding)) return encoding;
  throw new InvalidArgumentError(`"${encoding}" is not one of Node's encodings, such as utf8`);
}

/** The host knows an encoding by iconv's name for it, which is not always Node's. */
function charsetOf(encoding: BufferEncoding): string | undefined {
  if (/^binary$/i.test(encoding)) return "latin1";
  if (/^ucs-?2$/i.test(encoding)) return "UTF-16LE";
  return /^utf-?8$/i.test(encoding) ? undefined : encoding;
}

function pageOf(text: string, offset: number, count?: number) {
  if (![offset, count ?? 0].every((number) => Number.isInteger(number) && number >= 0)) {
    throw new InvalidArgumentError("lineOffset and lineCount must be whole numbers from 0 up");
  }
  const lines = text.split("\n");
  const totalLines = lines.length;
  const startLine = Math.min(offset, totalLines);
  const endLine = Math.min(startLine + (count ?? totalLines), totalLines);
  const pagination = { totalLines, startLine, endLine, hasMore: endLine < totalLines };
  return { content: lines.slice(startLine, endLine).join("\n"), pagination };
}

async function execute(
  environment: Environment,
  executionId: string,
  command: string,
  cwd?: string,
) {
  try {
    return await environment.execute(command, { executionId, cwd: cwd || undefined });
  } catch (error) {
    if (!(error instanceof OutsideWorkspaceError) || !cwd) throw error;
    // The host starts a local command only in the workspace, though the command may go anywhere.
    const quoted = `'${cwd.replaceAll("'", "'\\''")}'`;
    return environment.execute(`cd -- ${quoted} || exit; ${command}`, { executionId });
  }
}

export abstract class HostedAdapter implements api.EnvhostAdapter {
  /** @internal */
  readonly connection: Connection;

  /** @internal */
  protected constructor(connection: Connection) {
    this.connection = connection;
  }

  async executeCommand(
    executionId: string,
    command: string,
    workingDir?: string,
  ): Promise<api.CommandResult> {
    try {
      const done = await execute(await this.environment(), executionId, command, workingDir);
      const { stdout, stderr, exitCode, truncated } = done;
      return { stdout, stderr, exitCode, ...(truncated && { truncated }) };
    } catch (error) {
      if (!(error instanceof EnvhostError)) throw error;
      return { stdout: "", stderr: error.message, exitCode: 1, code: error.code };
    }
  }

  readFile(
    executionId: string,
    path: string,
    maxSize?: number,
    lineOffset?: number,
    lineCount?: number,
    encoding?: string,
  ): Promise<api.FileReadResult> {
    return this.#attempt(path, async (environment) => {
      const maxBytes = Math.min(maxSize || USUAL_MAX_SIZE, LARGEST_READ);
      const file = await environment.readFile(path, { executionId, maxBytes, encoding: "base64" });
      // Part of a file must never pass for the whole, since callers write it back.
      if (file.hasMore) {
        const advice =
          file.size > LARGEST_READ
            ? "use a command, or the client's readStream"
            : `raise maxSize, up to ${LARGEST_READ}`;
        throw new TooLargeError(
          `"${path}" has ${file.size} bytes, and at most ${maxBytes} are read; ${advice}`,
        );
      }
      const text = Buffer.from(file.content, "base64").toString(checked(encoding));
      const isPaged = lineOffset || lineCount !== undefined;
      const page = isPaged ? pageOf(text, lineOffset || 0, lineCount) : {};
      return {
        path: file.path,
        content: text,
        size: file.size,
        encoding: checked(encoding),
        ...page,
      };
    });
  }

  async writeFile(executionId: string, path: string, content: string, encoding?: string) {
    if (typeof content !== "string") throw new InvalidArgumentError("the content must be text");
    const bytes = new Uint8Array(Buffer.from(content, checked(encoding)));
    await (await this.environment()).writeBytes(path, bytes, { executionId });
  }

  editFile(
    executionId: string,
    path: string,
    search: string,
    replace: string,
    encoding?: string,
  ): Promise<api.FileEditResult> {
    return this.#attempt(path, async (environment) => {
      const read = async (maxBytes?: number) =>
        Buffer.from(await environment.readBytes(path, { executionId, maxBytes })).toString(
          checked(encoding),
        );
      const originalContent = await read(LARGEST_EDITED_FILE);
      const options = { executionId, charset: charsetOf(checked(encoding)) };
      const edited = await environment.editFile(path, search, replace, options);
      return { path: edited.path, originalContent, newContent: await read() };
    });
  }

  ls(
    executionId: string,
    path: string,
    showHidden = false,
    details = false,
  ): Promise<api.DirectoryListResult> {
    return this.#attempt(path, async (environment) => {
      const listed = await environment.listFiles(path, { executionId, includeHidden: showHidden });
      const entries = listed.map(({ name, type, size, modified }) => ({
        name,
        isDirectory: type === "directory",
        isFile: type === "file",
        isSymbolicLink: type === "symlink",
        ...(details && { type, size, modified: new Date(modified) }),
      }));
      return { path, entries, count: entries.length };
    });
  }

  environment(): Promise<Environment> {
    return this.connection.environment();
  }

  close(): Promise<void> {
    return this.connection.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #attempt<T extends { path: string }>(
    path: string,
    work: (environment: Environment) => Promise<T>,
  ): Promise<api.FileResult | (api.FileResult & T)> {
    try {
      const environment = await this.environment();
      const { workingDirectory } = await environment.status();
      const result = await work(environment);
      return { success: true, ...result, path: posix.resolve(workingDirectory, result.path) };
    } catch (error) {
      if (!(error instanceof EnvhostError)) throw error;
      return { success: false, path, error: error.message, code: error.code };
    }
  }
}
