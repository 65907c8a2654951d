// The ExecutionAdapter interface, with its results.

import type { Environment } from "../environment.js";
import type { Logger } from "../shapes.js";

export type ExecutionAdapterType = "local" | "docker" | "e2b";

export interface AdapterOptions {
  logger?: Logger;
  /** The folder that checkpoints cover: on this machine for `local`, in the sandbox for `e2b`. */
  repoRoot?: string;
}

export interface DockerOptions {
  /** The project's folder on this machine. */
  projectRoot: string;
  /** A relative path starts at the current directory. By default Compose's own choice in `projectRoot`. */
  composeFilePath?: string;
  /** The service to work in. It must be given. */
  serviceName?: string;
  projectName?: string;
}

export interface CommandResult {
  stdout: string;
  stderr: string;
  exitCode: number;
  /** The middle of the output was left out. */
  truncated?: true;
  /** The code of the error that kept the command from running or finishing. `stderr` explains it. */
  code?: string;
}

export interface FileResult {
  success: boolean;
  /** On success it is absolute, as commands see it. */
  path: string;
  /** This and `code` come on failure, and a result's other fields on success. */
  error?: string;
  code?: string;
}

export interface FileReadResult extends FileResult {
  content?: string;
  /** Of the whole file, in bytes. */
  size?: number;
  encoding?: string;
  pagination?: { totalLines: number; startLine: number; endLine: number; hasMore: boolean };
}

export interface FileEditResult extends FileResult {
  originalContent?: string;
  newContent?: string;
}

export interface DirectoryListResult extends FileResult {
  entries?: Array<{
    name: string;
    isDirectory: boolean;
    isFile: boolean;
    isSymbolicLink: boolean;
    /** This and the rest come with `details`. */
    type?: string;
    size?: number;
    modified?: Date;
  }>;
  count?: number;
}

/** `executionId` is any name for the call, and appears on its checkpoint. */
export interface ExecutionAdapter {
  executeCommand(executionId: string, command: string, workingDir?: string): Promise<CommandResult>;
  readFile(
    executionId: string,
    path: string,
    maxSize?: number,
    lineOffset?: number,
    lineCount?: number,
    encoding?: string,
  ): Promise<FileReadResult>;
  /** This is the only method that rejects when its operation fails. */
  writeFile(executionId: string, path: string, content: string, encoding?: string): Promise<void>;
  editFile(
    executionId: string,
    path: string,
    search: string,
    replace: string,
    encoding?: string,
  ): Promise<FileEditResult>;
  ls(
    executionId: string,
    path: string,
    showHidden?: boolean,
    details?: boolean,
  ): Promise<DirectoryListResult>;
}

export interface ExecutionAdapterOptions extends AdapterOptions {
  /** The default is "docker". */
  type?: ExecutionAdapterType;
  docker?: DockerOptions;
  e2b?: { sandboxId: string };
  /** Files the checkpoints under this name, for CheckpointManager. */
  sessionId?: string;
  /** Has no effect. A sandbox that cannot start is an error, and nothing runs on this machine. */
  autoFallback?: boolean;
}

export interface ExecutionAdapterResult {
  adapter: EnvhostAdapter;
  type: ExecutionAdapterType;
}

/** What this package's adapters add to the interface. */
export interface EnvhostAdapter extends ExecutionAdapter, AsyncDisposable {
  /** The client beneath, once it has started. */
  environment(): Promise<Environment>;
  /** Ends the private host. The end of the program does that too. */
  close(): Promise<void>;
}
