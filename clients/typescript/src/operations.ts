// Generated from the operations' descriptions. To bring this file up to date, run
// python3 clients/typescript/generate_types.py build/bin/envhost

import type { Changes } from "./shapes.js";

/** Every bundled operation. Declare a plugin's own by merging into this. */
export interface Operations {
  /**
   * Publish one more port on the host's loopback. That takes a new container, which keeps the
   * workspace and volumes, but no process and no other file.
   */
  add_port_mapping: { arguments: AddPortMappingArguments; result: AddPortMappingResult };
  /**
   * Add, change, move and delete text files by a unified diff, or a patch that starts with ***
   * Begin Patch. All files change, or none. Each keeps its line endings and encoding.
   */
  apply_patch: { arguments: ApplyPatchArguments; result: ApplyPatchResult };
  /** Record any outside work, and tell the id of the present state. */
  capture_present: { arguments: CapturePresentArguments; result: CapturePresentResult };
  /**
   * Set the working directory, where later commands and relative paths start. Returns its
   * absolute path. For one command, its cwd argument is simpler.
   */
  change_directory: { arguments: ChangeDirectoryArguments; result: ChangeDirectoryResult };
  /** Give one file of a diff_checkpoint: its patch, and both of its versions. */
  compare_file: { arguments: CompareFileArguments; result: CompareFileResult };
  /**
   * Carry one TCP connection to a port of the environment's 127.0.0.1 over the call's byte
   * streams. Any bytes on stderr mean that the server has closed its side.
   */
  connect_port: { arguments: ConnectPortArguments; result: ConnectPortResult };
  /**
   * Name the workspace's present state, to come back to with restore_checkpoint. One is taken
   * before every change anyway, so this is only for marking a point worth keeping.
   */
  create_checkpoint: { arguments: CreateCheckpointArguments; result: CreateCheckpointResult };
  /** Delete a file, a link (not its target), or a folder with all that is in it. */
  delete_file: { arguments: DeleteFileArguments; result: DeleteFileResult };
  /**
   * Show what has changed since a checkpoint, as a list of files and a unified diff. The id
   * "undo" shows the step that undo would take back.
   */
  diff_checkpoint: { arguments: DiffCheckpointArguments; result: DiffCheckpointResult };
  /**
   * Replace exact text in a file. search must match once, indentation included, so add nearby
   * lines until it is unique, or set replaceAll. Both texts are literal. The file keeps its
   * line endings, encoding and permissions.
   */
  edit_file: { arguments: EditFileArguments; result: EditFileResult };
  /** Tell what kind of environment this is, its state and its working directory. */
  environment_status: { arguments: EnvironmentStatusArguments; result: EnvironmentStatusResult };
  /** Tell what the container uses, and its limits. */
  environment_usage: { arguments: EnvironmentUsageArguments; result: EnvironmentUsageResult };
  /**
   * Run a command and wait for it to end. Returns its exit code and output; of long output, the
   * start and the end. A non-zero exit or a timeout is a normal result. It has no terminal and
   * no input but stdin, so use start_process for servers, watchers and programs that prompt.
   * Each call gets a fresh shell unless you give a shellId.
   */
  execute_command: { arguments: ExecuteCommandArguments; result: ExecuteCommandResult };
  /** Send a folder's contents, or one file, as a tar stream. */
  export_archive: { arguments: ExportArchiveArguments; result: ExportArchiveResult };
  /**
   * Find files by a glob such as *.py or src/**\/*.{c,h}. One with no slash matches names at
   * any depth. Skips .git and what git ignores.
   */
  find_files: { arguments: FindFilesArguments; result: FindFilesResult };
  /**
   * Let the user reach a server that listens on the environment's 127.0.0.1, at a port of the
   * host's 127.0.0.1. It lasts until the environment closes.
   */
  forward_port: { arguments: ForwardPortArguments; result: ForwardPortResult };
  /** Unpack a tar stream, plain or gzipped, into a folder. No entry can reach outside it. */
  import_archive: { arguments: ImportArchiveArguments; result: ImportArchiveResult };
  /** List the paths that have changed since a checkpoint, and who changed each. */
  list_changes: { arguments: ListChangesArguments; result: ListChangesResult };
  /**
   * List the workspace's history, newest first. Each checkpoint is the state just before its
   * operation ran, and shows what that changed.
   */
  list_checkpoints: { arguments: ListCheckpointsArguments; result: ListCheckpointsResult };
  /** List where commands have connected to, and what was refused, oldest first. */
  list_connections: { arguments: ListConnectionsArguments; result: ListConnectionsResult };
  /**
   * List a folder, in name order. In a large tree, find_files gives shorter answers and skips
   * ignored files.
   */
  list_files: { arguments: ListFilesArguments; result: ListFilesResult };
  /**
   * List the container's ports that can be reached from the host. A server is reachable only if
   * it listens on 0.0.0.0 and on one of these container ports.
   */
  list_ports: { arguments: ListPortsArguments; result: ListPortsResult };
  /** List the background processes, running and lately ended, oldest first. */
  list_processes: { arguments: ListProcessesArguments; result: ListProcessesResult };
  /** List the sessions that have a history of this workspace. */
  list_sessions: { arguments: ListSessionsArguments; result: ListSessionsResult };
  /** Make a folder. */
  make_directory: { arguments: MakeDirectoryArguments; result: MakeDirectoryResult };
  /** Tell what the processes that commands started use, and where they listen. */
  measure_processes: { arguments: MeasureProcessesArguments; result: MeasureProcessesResult };
  /** Move or rename a file, link or folder, making the destination's folders. */
  move_file: { arguments: MoveFileArguments; result: MoveFileResult };
  /**
   * Read a background process's output. Reading consumes nothing: pass back the two offsets
   * from the last result to get only what is new. Set waitMs to wait for new output or for its
   * end instead of polling.
   */
  process_output: { arguments: ProcessOutputArguments; result: ProcessOutputResult };
  /** Tell whether a background process still runs, and its exit code if not. */
  process_status: { arguments: ProcessStatusArguments; result: ProcessStatusResult };
  /**
   * Read a file, or some of its lines. A long file comes in pages: while hasMore is true, go on
   * with lineOffset set to nextLineOffset or, where that is missing, with byteOffset set to
   * nextByteOffset. To find something in many files, use search_files first. A PDF comes back
   * as its text.
   */
  read_file: { arguments: ReadFileArguments; result: ReadFileResult };
  /**
   * List the prompts, calls and outside work of all sessions, newest first, with how each call
   * ended.
   */
  read_timeline: { arguments: ReadTimelineArguments; result: ReadTimelineResult };
  /** Take back the latest undo or restore, unless you have changed files since. */
  redo: { arguments: RedoArguments; result: RedoResult };
  /** Change the size of a background process's terminal. */
  resize_process: { arguments: ResizeProcessArguments; result: ResizeProcessResult };
  /**
   * Put the workspace's files, or chosen paths, back as they were at a checkpoint, whoever has
   * changed them since. The present is saved first, so undo takes the restore back.
   */
  restore_checkpoint: { arguments: RestoreCheckpointArguments; result: RestoreCheckpointResult };
  /**
   * Search the contents of files, like grep -rn, and return the matching lines. The pattern is
   * literal text unless regex is set. Skips binary files, .git and what git ignores.
   */
  search_files: { arguments: SearchFilesArguments; result: SearchFilesResult };
  /**
   * Replace those of the network's rules that are given, and return all. Connections that are
   * no longer allowed end.
   */
  set_network_rules: { arguments: SetNetworkRulesArguments; result: SetNetworkRulesResult };
  /** Send a signal to a running execute_command, as Ctrl-C does in a terminal. */
  signal_command: { arguments: SignalCommandArguments; result: SignalCommandResult };
  /** Start the environment, if it is not running. */
  start_environment: { arguments: StartEnvironmentArguments; result: StartEnvironmentResult };
  /**
   * Start a command in the background and return its processId at once. Use it for servers,
   * watchers, long builds and programs that prompt. Then use process_output, write_to_process
   * and terminate_process. It ends with the environment at the latest.
   */
  start_process: { arguments: StartProcessArguments; result: StartProcessResult };
  /** Begin to collect the changes in a folder, to be taken with watch_events. */
  start_watch: { arguments: StartWatchArguments; result: StartWatchResult };
  /** Tell the type, size, time and permissions of a file, folder or link. */
  stat_file: { arguments: StatFileArguments; result: StatFileResult };
  /** End all processes and stop the environment until start_environment. */
  stop_environment: { arguments: StopEnvironmentArguments; result: StopEnvironmentResult };
  /** End a watch. */
  stop_watch: { arguments: StopWatchArguments; result: StopWatchResult };
  /**
   * End a background process and everything it started. They get the signal, and are killed if
   * they outlast graceMs. Its output stays readable.
   */
  terminate_process: { arguments: TerminateProcessArguments; result: TerminateProcessResult };
  /**
   * Take back one step: what your latest changing call did to the workspace's files and to
   * git's state. Other people's edits stay. If it cannot be done whole, it answers conflict and
   * changes nothing. Repeat it to go further back. It does not reach processes, or anything
   * outside the workspace.
   */
  undo: { arguments: UndoArguments; result: UndoResult };
  /**
   * Read what has happened in the environment, such as a change of its status or the end of a
   * background process. Pass back nextAfter as after to get only what is new, and set waitMs to
   * wait for it.
   */
  wait_events: { arguments: WaitEventsArguments; result: WaitEventsResult };
  /** Take the changes that a watch has collected. */
  watch_events: { arguments: WatchEventsArguments; result: WatchEventsResult };
  /**
   * Write a whole file, making its folders if needed. A write that fails leaves the old file as
   * it was. To change part of a file, use edit_file.
   */
  write_file: { arguments: WriteFileArguments; result: WriteFileResult };
  /**
   * Send text to a background process's standard input, such as the answer to a prompt. With a
   * terminal, \u0003 is Ctrl-C. Read the reply with process_output.
   */
  write_to_process: { arguments: WriteToProcessArguments; result: WriteToProcessResult };
}

export type AddPortMappingArguments = {
  /** 0 picks a free one. Default 0. At most 65535. */
  hostPort?: number;
  /** The port inside. At most 65535. */
  containerPort: number;
  /** Do it now, not at the next stop and start. Default false. */
  restart?: boolean;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type AddPortMappingResult = {
  ports: Array<{
    hostPort: number;
    containerPort: number;
    /** Of the host's, where it listens. */
    address: string;
  }>;
  /** It is not published yet. */
  restartRequired: boolean;
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
};

export type ApplyPatchArguments = {
  /** Its paths start at the working directory. */
  patch: string;
  /**
   * For text that is not UTF-8 and has no byte-order mark: a name that iconv knows, like
   * windows-1252 or CP932.
   */
  charset?: string;
  /** Go ahead even if undo could not take it back. */
  force?: boolean;
  /** Whom to act as, if the settings allow. */
  user?: string;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type ApplyPatchResult = {
  added: Array<string>;
  modified: Array<string>;
  /** A file that was moved is deleted and added. */
  deleted: Array<string>;
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
  /**
   * If files changed: the step for undo, the counts added, modified and deleted, the first
   * paths, and what was lost.
   */
  changes?: Changes;
};

export type CapturePresentArguments = {
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type CapturePresentResult = {
  id: string;
  /** For a fork: the checkpoint that it began with. */
  origin?: string;
};

export type ChangeDirectoryArguments = {
  /** Absolute, or relative to the working directory. */
  path: string;
  /** Whom to act as, if the settings allow. */
  user?: string;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type ChangeDirectoryResult = {
  path: string;
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
};

export type CompareFileArguments = {
  /** A step, or with to a checkpoint. */
  id: string;
  /** From the workspace's top. */
  path: string;
  /** The checkpoint to compare with. */
  to?: string;
  /** Show an ignored file's contents too. Default false. */
  includeIgnored?: boolean;
  /** A larger version is left out. Default 1048576. At most 16777216. */
  maxBytes?: number;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type CompareFileResult = {
  /** Empty for a folder, and for what is not captured. */
  patch: string;
  /** In base64. */
  before?: string;
  /** In base64. */
  after?: string;
  /** It is ignored, so its contents were left out. */
  hidden: boolean;
};

export type ConnectPortArguments = {
  /** At most 65535. */
  port: number;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type ConnectPortResult = {
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
};

export type CreateCheckpointArguments = {
  /** Becomes its summary. */
  label?: string;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type CreateCheckpointResult = {
  id: string;
  /** Up to 100 paths that it cannot bring back. */
  notCaptured: Array<{
    path: string;
    reason: "git" | "too_large" | "ignored" | "excluded" | "unreadable" | "special" | "too_deep" | "cache" | "mount" | "no_room" | "in_use";
    /** It existed then, and the forced undo or restore could not bring it back. */
    missing?: boolean;
  }>;
};

export type DeleteFileArguments = {
  /** Absolute, or relative to the working directory. */
  path: string;
  /** Go ahead even if undo could not take it back. */
  force?: boolean;
  /** Whom to act as, if the settings allow. */
  user?: string;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type DeleteFileResult = {
  path: string;
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
  /**
   * If files changed: the step for undo, the counts added, modified and deleted, the first
   * paths, and what was lost.
   */
  changes?: Changes;
};

export type DiffCheckpointArguments = {
  /**
   * A checkpoint's id, its first 4 or more characters, its label, or an executionId for the
   * state before that call.
   */
  id: string;
  /** Only these files and folders, from the workspace's top. */
  paths?: Array<string>;
  /** Another session's history of this workspace. */
  session?: string;
  /** The checkpoint to compare with; by default the present. */
  to?: string;
  /** Show the contents of ignored files, which often hold secrets. Default false. */
  includeIgnored?: boolean;
  /** The most to return. At most 104857600. */
  maxBytes?: number;
  /** Show just what the step with that id changed. Default false. */
  onlyStep?: boolean;
  /** Count each file's lines, and give no patch. Default false. */
  stat?: boolean;
  /** Send the exact patch, binary files included, as a stream of any size. Default false. */
  raw?: boolean;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type DiffCheckpointResult = {
  files: Array<{
    /** A folder's ends in a slash. */
    path: string;
    change: "added" | "modified" | "deleted";
    /** For an ignored folder: how many changed in it. */
    files?: number;
    addedLines?: number;
    deletedLines?: number;
  }>;
  patch: string;
  /** Something was left out; narrow it with paths. */
  truncated: boolean;
  /** Bytes that are not UTF-8 were replaced. */
  lossy: boolean;
  /** How git's own state differs. */
  git?: Array<string>;
  /** The step that is shown, if it is one step. */
  step?: {
    /** A git SHA. Checkpoints with no change between them share it. */
    id: string;
    executionId: string;
    /** What was about to happen; outside for others' work. */
    operation: string;
    summary: string;
    time: string;
    /** Commands were running, so files may be half written. */
    concurrent: boolean;
    /** Up to 100 paths that it cannot bring back. */
    notCaptured: Array<{
      path: string;
      reason: "git" | "too_large" | "ignored" | "excluded" | "unreadable" | "special" | "too_deep" | "cache" | "mount" | "no_room" | "in_use";
      /** It existed then, and the forced undo or restore could not bring it back. */
      missing?: boolean;
    }>;
    /** The first few that its operation made. */
    changes?: Array<{
      /** A folder's ends in a slash. */
      path: string;
      change: "added" | "modified" | "deleted";
      /** For an ignored folder: how many changed in it. */
      files?: number;
      addedLines?: number;
      deletedLines?: number;
    }>;
    /** All of them. */
    changeCount?: number;
    /** For undo, if it changed something. */
    step?: string;
    /** What it did to git's own state. */
    git?: Array<string>;
    /** What it destroyed that no checkpoint holds. */
    lost?: Array<string>;
    undone?: boolean;
  };
};

export type EditFileArguments = {
  /** Absolute, or relative to the working directory. */
  path: string;
  /** The text to find. Give this and replace, or edits. */
  search?: string;
  /** What to put there; empty deletes it. */
  replace?: string;
  /** Replace every match. Default false. */
  replaceAll?: boolean;
  /** Several of search, replace and replaceAll, made in order: all or none. */
  edits?: Array<{
    search: string;
    replace: string;
    /** Default false. */
    replaceAll?: boolean;
  }>;
  /**
   * For text that is not UTF-8 and has no byte-order mark: a name that iconv knows, like
   * windows-1252 or CP932.
   */
  charset?: string;
  /** Whom to act as, if the settings allow. */
  user?: string;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type EditFileResult = {
  path: string;
  replacements: number;
  /** The first changed lines as they now are, and those beside. */
  lines?: Array<{
    /** The number of the first, from 1. */
    line: number;
    text: string;
  }>;
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
  /**
   * If files changed: the step for undo, the counts added, modified and deleted, the first
   * paths, and what was lost.
   */
  changes?: Changes;
};

export type EnvironmentStatusArguments = {
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type EnvironmentStatusResult = {
  /** The backend's name. */
  environmentType: string;
  status: "initializing" | "connecting" | "connected" | "disconnected" | "error";
  /** Why it is disconnected or in error. */
  message?: string;
  workingDirectory: string;
  /** Its path as commands see it. */
  workspace?: string;
  containerId?: string;
  sandboxId?: string;
  ports?: Array<{
    hostPort: number;
    containerPort: number;
    /** Of the host's, where it listens. */
    address: string;
  }>;
  /** What is in force, if local commands are confined. */
  confinement?: Array<string>;
};

export type EnvironmentUsageArguments = {
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type EnvironmentUsageResult = {
  /** Processor time since the container started. */
  cpuMs: number;
  memoryBytes: number;
  /** The part of that which holds files. */
  cacheBytes: number;
  /** If the kernel keeps it. */
  peakMemoryBytes?: number;
  memoryLimitBytes?: number;
  /** Its limit, in cores. */
  cpus?: number;
  outOfMemoryKills: number;
  /** With threads, and with envhost's own. */
  processes: number;
  /** Of the workspace's whole file system. */
  diskUsedBytes: number;
  diskBytes: number;
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
};

export type ExecuteCommandArguments = {
  /** Shell text. Give this or argv. */
  command?: string;
  /** A program and its arguments, run with no shell. */
  argv?: Array<string>;
  /** Where to run; by default the working directory. */
  cwd?: string;
  /** Extra environment variables. */
  env?: Record<string, string>;
  /** Text for its standard input. */
  stdin?: string;
  /** Then it and all it started are killed. 0 for none. Default 300000. At most 2592000000. */
  timeoutMs?: number;
  /** How much of stdout and stderr together to keep. At most 104857600. */
  maxOutputBytes?: number;
  /**
   * Any name. Commands with the same one run in one lasting shell, which keeps its directory,
   * variables and functions, and so cwd and env too.
   */
  shellId?: string;
  /** Of stdout and stderr in the result. Default "text". */
  encoding?: "text" | "base64";
  /** Whom to act as, if the settings allow. */
  user?: string;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type ExecuteCommandResult = {
  status: "success" | "error" | "timeout";
  /** 128+n after signal n. */
  exitCode: number;
  stdout: string;
  stderr: string;
  /** All that it printed, kept or not. */
  stdoutBytes: number;
  stderrBytes: number;
  /** The middle of the output was left out. */
  truncated: boolean;
  /** Bytes that are not UTF-8 were replaced. */
  lossy: boolean;
  durationMs: number;
  /** The next command of this shellId starts afresh. */
  shellEnded?: boolean;
  /** What the sandbox kept it from, such as a refused connection. */
  note?: string;
  /** A process was killed for memory meanwhile. */
  outOfMemory?: boolean;
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
  /**
   * If files changed: the step for undo, the counts added, modified and deleted, the first
   * paths, and what was lost.
   */
  changes?: Changes;
};

export type ExportArchiveArguments = {
  /** Absolute, or relative to the working directory. */
  path: string;
  /** Whom to act as, if the settings allow. */
  user?: string;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type ExportArchiveResult = {
  /** Files and links. */
  files: number;
  directories: number;
  /** Of the files' contents. */
  bytes: number;
  /** Sockets, FIFOs and devices. */
  skipped: number;
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
};

export type FindFilesArguments = {
  /** A glob with *, **, ?, [a-z] and {a,b}; a leading ! inverts it. */
  pattern: string;
  /** Where to look. Default ".". */
  path?: string;
  /** Also what git ignores. Default false. */
  includeIgnored?: boolean;
  /** Results to skip, to go on after hasMore. Default 0. */
  offset?: number;
  /** The most results to return. Default 10000. At most 1000000. */
  limit?: number;
  /** Whom to act as, if the settings allow. */
  user?: string;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type FindFilesResult = {
  paths: Array<string>;
  hasMore: boolean;
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
};

export type ForwardPortArguments = {
  /** The port inside. At most 65535. */
  port: number;
  /** 0 picks a free one. Default 0. At most 65535. */
  hostPort?: number;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type ForwardPortResult = {
  hostPort: number;
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
};

export type ImportArchiveArguments = {
  /** Absolute, or relative to the working directory. */
  path: string;
  /** Whom to act as, if the settings allow. */
  user?: string;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type ImportArchiveResult = {
  /** Files and links. */
  files: number;
  directories: number;
  /** Of the files' contents. */
  bytes: number;
  /** Sockets, FIFOs and devices. */
  skipped: number;
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
  /**
   * If files changed: the step for undo, the counts added, modified and deleted, the first
   * paths, and what was lost.
   */
  changes?: Changes;
};

export type ListChangesArguments = {
  /** By default the session's latest label, or else its first checkpoint. */
  id?: string;
  /** Another session's history of this workspace. */
  session?: string;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type ListChangesResult = {
  /** Missing if the session has no history. */
  since?: {
    /** A git SHA. Checkpoints with no change between them share it. */
    id: string;
    executionId: string;
    /** What was about to happen; outside for others' work. */
    operation: string;
    summary: string;
    time: string;
    /** Commands were running, so files may be half written. */
    concurrent: boolean;
    /** Up to 100 paths that it cannot bring back. */
    notCaptured: Array<{
      path: string;
      reason: "git" | "too_large" | "ignored" | "excluded" | "unreadable" | "special" | "too_deep" | "cache" | "mount" | "no_room" | "in_use";
      /** It existed then, and the forced undo or restore could not bring it back. */
      missing?: boolean;
    }>;
    /** The first few that its operation made. */
    changes?: Array<{
      /** A folder's ends in a slash. */
      path: string;
      change: "added" | "modified" | "deleted";
      /** For an ignored folder: how many changed in it. */
      files?: number;
      addedLines?: number;
      deletedLines?: number;
    }>;
    /** All of them. */
    changeCount?: number;
    /** For undo, if it changed something. */
    step?: string;
    /** What it did to git's own state. */
    git?: Array<string>;
    /** What it destroyed that no checkpoint holds. */
    lost?: Array<string>;
    undone?: boolean;
  };
  /** The first 1000. */
  changes: Array<{
    /** A folder's ends in a slash. */
    path: string;
    change: "added" | "modified" | "deleted";
    /** For an ignored folder: how many changed in it. */
    files?: number;
    addedLines?: number;
    deletedLines?: number;
    /** Those whose steps changed it. */
    sessions: Array<string>;
    /** A person or another program changed it. */
    outside: boolean;
  }>;
  /** All of them. */
  changeCount: number;
  /** How git's own state differs. */
  git: Array<string>;
  /** The step that undo would take back. */
  nextUndo?: {
    id: string;
    operation: string;
    summary: string;
  };
  /** Up to 100 paths that no checkpoint holds. */
  notCaptured: Array<{
    path: string;
    reason: "git" | "too_large" | "ignored" | "excluded" | "unreadable" | "special" | "too_deep" | "cache" | "mount" | "no_room" | "in_use";
    /** It existed then, and the forced undo or restore could not bring it back. */
    missing?: boolean;
  }>;
};

export type ListCheckpointsArguments = {
  /** Another session's history of this workspace. */
  session?: string;
  /** Checkpoints to skip, to go on after hasMore. Default 0. */
  offset?: number;
  /** The most to return. Default 100. At most 100000. */
  limit?: number;
  /** Only steps that changed these, from the workspace's top. */
  paths?: Array<string>;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type ListCheckpointsResult = {
  checkpoints: Array<{
    /** A git SHA. Checkpoints with no change between them share it. */
    id: string;
    executionId: string;
    /** What was about to happen; outside for others' work. */
    operation: string;
    summary: string;
    time: string;
    /** Commands were running, so files may be half written. */
    concurrent: boolean;
    /** Up to 100 paths that it cannot bring back. */
    notCaptured: Array<{
      path: string;
      reason: "git" | "too_large" | "ignored" | "excluded" | "unreadable" | "special" | "too_deep" | "cache" | "mount" | "no_room" | "in_use";
      /** It existed then, and the forced undo or restore could not bring it back. */
      missing?: boolean;
    }>;
    /** The first few that its operation made. */
    changes?: Array<{
      /** A folder's ends in a slash. */
      path: string;
      change: "added" | "modified" | "deleted";
      /** For an ignored folder: how many changed in it. */
      files?: number;
      addedLines?: number;
      deletedLines?: number;
    }>;
    /** All of them. */
    changeCount?: number;
    /** For undo, if it changed something. */
    step?: string;
    /** What it did to git's own state. */
    git?: Array<string>;
    /** What it destroyed that no checkpoint holds. */
    lost?: Array<string>;
    undone?: boolean;
  }>;
  hasMore: boolean;
  /** The git directory that holds them, on the host. */
  store: string;
  /** Up to 100 paths that the latest state lacks. */
  notCaptured?: Array<{
    path: string;
    reason: "git" | "too_large" | "ignored" | "excluded" | "unreadable" | "special" | "too_deep" | "cache" | "mount" | "no_room" | "in_use";
    /** It existed then, and the forced undo or restore could not bring it back. */
    missing?: boolean;
  }>;
};

export type ListConnectionsArguments = {
  /** How many to skip. Default 0. */
  offset?: number;
  /** How long to wait if there are no more. Default 0. At most 600000. */
  waitMs?: number;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type ListConnectionsResult = {
  connections: Array<{
    /** A name or an address. */
    host: string;
    port: number;
    allowed: boolean;
    /** The executionId of the command that ran at the time. */
    step: string;
    count: number;
    /** Why it was refused, or failed. */
    problem?: string;
  }>;
  /** How many before these are no longer kept. */
  dropped: number;
  hasMore: boolean;
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
};

export type ListFilesArguments = {
  /** The folder. Default ".". */
  path?: string;
  /** Also what lies deeper. Links are not followed. Default false. */
  recursive?: boolean;
  /** Also names that start with a dot. Default false. */
  includeHidden?: boolean;
  /** With recursive, the most levels; 1 is the folder's own entries. */
  depth?: number;
  /** Also the mode, owner, group and attributes. Default false. */
  details?: boolean;
  /** Results to skip, to go on after hasMore. Default 0. */
  offset?: number;
  /** The most results to return. Default 10000. At most 1000000. */
  limit?: number;
  /** Whom to act as, if the settings allow. */
  user?: string;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type ListFilesResult = {
  entries: Array<{
    name: string;
    path: string;
    type: "file" | "directory" | "symlink" | "other";
    /** In bytes. */
    size: number;
    /** RFC 3339. */
    modified: string;
    /** Permissions in octal, like 0644. */
    mode?: string;
    /** Where a symlink points. */
    target?: string;
    /** This and the rest come with details. */
    owner?: string;
    group?: string;
    /** Of what a symlink leads to, if that can be reached. */
    targetType?: "file" | "directory" | "symlink" | "other";
    /** Its user.* extended attributes, without that prefix. */
    attributes?: Record<string, string>;
  }>;
  hasMore: boolean;
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
};

export type ListPortsArguments = {
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type ListPortsResult = {
  ports: Array<{
    hostPort: number;
    containerPort: number;
    /** Of the host's, where it listens. */
    address: string;
  }>;
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
};

export type ListProcessesArguments = {
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type ListProcessesResult = {
  processes: Array<{
    processId: string;
    pid: number;
    /** The start of its command line. */
    command: string;
    started: string;
    running: boolean;
    /** Once it has ended; 128+n after signal n. */
    exitCode?: number;
    /** It was killed at its timeoutMs. */
    timedOut?: boolean;
  }>;
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
};

export type ListSessionsArguments = {
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type ListSessionsResult = {
  /** The latest first. */
  sessions: Array<{
    name: string;
    /** Of its latest call. */
    time: string;
    /** How many of its calls changed something. */
    steps: number;
    /** The latest of those. */
    latest?: {
      id: string;
      operation: string;
      summary: string;
    };
  }>;
};

export type MakeDirectoryArguments = {
  /** Absolute, or relative to the working directory. */
  path: string;
  /** Also make missing folders above it. Default false. */
  parents?: boolean;
  /** Succeed if the folder is already there. Default false. */
  existOk?: boolean;
  /** Whom to act as, if the settings allow. */
  user?: string;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type MakeDirectoryResult = {
  path: string;
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
  /**
   * If files changed: the step for undo, the counts added, modified and deleted, the first
   * paths, and what was lost.
   */
  changes?: Changes;
};

export type MeasureProcessesArguments = {
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type MeasureProcessesResult = {
  /** Without envhost's own. */
  processes: number;
  /** Of those that still run, and the children they waited for. */
  cpuMs: number;
  /** The sum of their resident sets. */
  memoryBytes: number;
  /** The TCP ports that they listen on. */
  ports: Array<number>;
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
};

export type MoveFileArguments = {
  /** Absolute, or relative to the working directory. */
  path: string;
  /** Its whole new path, name included. */
  destination: string;
  /** Replace a file that is already there. Default false. */
  overwrite?: boolean;
  /** Go ahead even if undo could not take it back. */
  force?: boolean;
  /** Whom to act as, if the settings allow. */
  user?: string;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type MoveFileResult = {
  path: string;
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
  /**
   * If files changed: the step for undo, the counts added, modified and deleted, the first
   * paths, and what was lost.
   */
  changes?: Changes;
};

export type ProcessOutputArguments = {
  /** From start_process. */
  processId: string;
  /** The first byte of stdout to return. Default 0. */
  stdoutOffset?: number;
  /** The first byte of stderr to return. Default 0. */
  stderrOffset?: number;
  /** How long to wait if there is nothing new. Default 0. At most 600000. */
  waitMs?: number;
  /** Skip to the last so many lines of each stream. */
  tail?: number;
  /** Of stdout and stderr together. At most 104857600. */
  maxBytes?: number;
  /** Of stdout and stderr in the result. Default "text". */
  encoding?: "text" | "base64";
  /** Send the exact bytes as a stream, not in the result. Default false. */
  raw?: boolean;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type ProcessOutputResult = {
  stdout: string;
  stderr: string;
  /** Where to go on. */
  stdoutOffset: number;
  /** Where to go on. */
  stderrOffset: number;
  running: boolean;
  /** Once it has ended; 128+n after signal n. */
  exitCode?: number;
  /** It was killed at its timeoutMs. */
  timedOut?: boolean;
  /** Asked for, but too old to have been kept. */
  droppedBytes: number;
  /** As for execute_command. */
  note?: string;
  /** More output is waiting already. */
  hasMore: boolean;
  /** Bytes that are not UTF-8 were replaced. */
  lossy: boolean;
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
};

export type ProcessStatusArguments = {
  /** From start_process. */
  processId: string;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type ProcessStatusResult = {
  running: boolean;
  /** Once it has ended; 128+n after signal n. */
  exitCode?: number;
  /** It was killed at its timeoutMs. */
  timedOut?: boolean;
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
};

export type ReadFileArguments = {
  /** Absolute, or relative to the working directory. */
  path: string;
  /** base64 gives the exact bytes. Default "text". */
  encoding?: "text" | "base64";
  /** Lines to skip: 0 starts at the first line. Default 0. */
  lineOffset?: number;
  /** The most lines to return. */
  lineCount?: number;
  /** Bytes to skip, before any lineOffset. Default 0. */
  byteOffset?: number;
  /** The most bytes to return. At most 104857600. */
  maxBytes?: number;
  /** Send the exact bytes as a stream of any size, not in the result. Default false. */
  raw?: boolean;
  /**
   * For text that is not UTF-8 and has no byte-order mark: a name that iconv knows, like
   * windows-1252 or CP932.
   */
  charset?: string;
  /** Whom to act as, if the settings allow. */
  user?: string;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type ReadFileResult = {
  path: string;
  /** Of the whole file, in bytes. */
  size: number;
  content: string;
  /** The file goes on after this page. */
  hasMore: boolean;
  /** Bytes that are not UTF-8 were replaced. */
  lossy: boolean;
  /** The next page, if it starts a line. */
  nextLineOffset?: number;
  /** The next page, with no lineOffset. */
  nextByteOffset?: number;
  /** For a PDF, the characters in all of its text. */
  extractedTextLength?: number;
  /** The file's encoding if it has a mark, or how to read it right. */
  note?: string;
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
};

export type ReadTimelineArguments = {
  /** Only entries with a lower sequence. */
  before?: number;
  /** The most to return. Default 50. At most 1000. */
  limit?: number;
  /** Only entries with this text in their summary, id, paths or hosts. */
  search?: string;
  /** Only steps that changed these, from the workspace's top. */
  paths?: Array<string>;
  /** List nothing if this is still the version. */
  unlessVersion?: string;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type ReadTimelineResult = {
  entries: Array<{
    /** A git SHA. Checkpoints with no change between them share it. */
    id: string;
    executionId: string;
    /** What was about to happen; outside for others' work. */
    operation: string;
    summary: string;
    time: string;
    /** Commands were running, so files may be half written. */
    concurrent: boolean;
    /** Up to 100 paths that it cannot bring back. */
    notCaptured: Array<{
      path: string;
      reason: "git" | "too_large" | "ignored" | "excluded" | "unreadable" | "special" | "too_deep" | "cache" | "mount" | "no_room" | "in_use";
      /** It existed then, and the forced undo or restore could not bring it back. */
      missing?: boolean;
    }>;
    /** The first few that its operation made. */
    changes?: Array<{
      /** A folder's ends in a slash. */
      path: string;
      change: "added" | "modified" | "deleted";
      /** For an ignored folder: how many changed in it. */
      files?: number;
      addedLines?: number;
      deletedLines?: number;
    }>;
    /** All of them. */
    changeCount?: number;
    /** For undo, if it changed something. */
    step?: string;
    /** What it did to git's own state. */
    git?: Array<string>;
    /** What it destroyed that no checkpoint holds. */
    lost?: Array<string>;
    undone?: boolean;
    /** Later entries have higher ones. A prompt's turn is the step turn:SEQUENCE. */
    sequence: number;
    session: string;
    /** An agent's conversation starts with hook:. */
    client?: string;
    /** The checkpoint that it ended in. */
    after: string;
    running: boolean;
    /** It may hold others' work, so undoing it takes force. */
    unsure: boolean;
    outcome?: {
      durationMs?: number;
      exitCode?: number;
      /** An error's code, timed_out, or failed if an agent's hook said no more. */
      failure?: string;
      /** The first 20 places that it connected to. */
      connections?: Array<{
        /** A name or an address. */
        host: string;
        port: number;
        allowed: boolean;
        /** The executionId of the command that ran at the time. */
        step: string;
        count: number;
        /** Why it was refused, or failed. */
        problem?: string;
      }>;
    };
  }>;
  /** Give it as before to go on. A long search returns early. */
  next?: number;
  /** It changes whenever the history does. */
  version: string;
};

export type RedoArguments = {
  /** Go ahead despite a conflict, even if others' work goes too. Default false. */
  force?: boolean;
  /** Only say what would change. Default false. */
  dryRun?: boolean;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type RedoResult = {
  /** The checkpoint that was restored, or the one before the step. */
  id: string;
  /** The first 1000 paths that were written or deleted. */
  changed: Array<string>;
  /** All of them. */
  changeCount: number;
  /** Up to 100 paths left as they were, being uncaptured then or now. */
  notCaptured: Array<{
    path: string;
    reason: "git" | "too_large" | "ignored" | "excluded" | "unreadable" | "special" | "too_deep" | "cache" | "mount" | "no_room" | "in_use";
    /** It existed then, and the forced undo or restore could not bring it back. */
    missing?: boolean;
  }>;
  /** The step that was taken back. */
  step?: {
    id: string;
    operation: string;
    summary: string;
  };
  /** Up to 20 later steps, which stay. */
  passedOver?: Array<{
    id: string;
    operation: string;
    summary: string;
  }>;
  /** Files in which others' later edits were kept. */
  merged?: Array<string>;
  /** What was done to git's own state. */
  git?: Array<string>;
  /** Git refs that stay, since outside work moved them. */
  keptRefs?: Array<string>;
};

export type ResizeProcessArguments = {
  /** From start_process. */
  processId: string;
  /** Its new height. At most 10000. */
  rows: number;
  /** Its new width. At most 10000. */
  columns: number;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type ResizeProcessResult = {
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
};

export type RestoreCheckpointArguments = {
  /**
   * A checkpoint's id, its first 4 or more characters, its label, or an executionId for the
   * state before that call.
   */
  id: string;
  /** Only these files and folders, from the workspace's top. */
  paths?: Array<string>;
  /** Another session's history of this workspace. */
  session?: string;
  /** Go ahead despite a conflict, even if others' work goes too. Default false. */
  force?: boolean;
  /** Only say what would change. Default false. */
  dryRun?: boolean;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type RestoreCheckpointResult = {
  /** The checkpoint that was restored, or the one before the step. */
  id: string;
  /** The first 1000 paths that were written or deleted. */
  changed: Array<string>;
  /** All of them. */
  changeCount: number;
  /** Up to 100 paths left as they were, being uncaptured then or now. */
  notCaptured: Array<{
    path: string;
    reason: "git" | "too_large" | "ignored" | "excluded" | "unreadable" | "special" | "too_deep" | "cache" | "mount" | "no_room" | "in_use";
    /** It existed then, and the forced undo or restore could not bring it back. */
    missing?: boolean;
  }>;
  /** The step that was taken back. */
  step?: {
    id: string;
    operation: string;
    summary: string;
  };
  /** Up to 20 later steps, which stay. */
  passedOver?: Array<{
    id: string;
    operation: string;
    summary: string;
  }>;
  /** Files in which others' later edits were kept. */
  merged?: Array<string>;
  /** What was done to git's own state. */
  git?: Array<string>;
  /** Git refs that stay, since outside work moved them. */
  keptRefs?: Array<string>;
};

export type SearchFilesArguments = {
  /** What to find within a line. */
  pattern: string;
  /** Only files that match, as in find_files. */
  glob?: string;
  /** The pattern is a regular expression, in RE2 syntax. Default false. */
  regex?: boolean;
  /** Upper and lower case match each other. Default false. */
  ignoreCase?: boolean;
  /** Lines to show above and below each match. Default 0. At most 100. */
  context?: number;
  /**
   * For text that is not UTF-8 and has no byte-order mark: a name that iconv knows, like
   * windows-1252 or CP932.
   */
  charset?: string;
  /** Where to look. Default ".". */
  path?: string;
  /** Also what git ignores. Default false. */
  includeIgnored?: boolean;
  /** Results to skip, to go on after hasMore. Default 0. */
  offset?: number;
  /** The most results to return. Default 10000. At most 1000000. */
  limit?: number;
  /** Whom to act as, if the settings allow. */
  user?: string;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type SearchFilesResult = {
  matches: Array<{
    path: string;
    /** From 1, so read_file's lineOffset for it is one less. */
    line: number;
    /** The line; of a very long one, the part around the match. */
    text: string;
    /** With context, the lines above it. */
    before?: Array<string>;
    /** With context, the lines below it. */
    after?: Array<string>;
  }>;
  hasMore: boolean;
  /** Why matches may be missing, and how to find them. */
  note?: string;
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
};

export type SetNetworkRulesArguments = {
  /** As in the settings. */
  allow?: Array<string>;
  /** As in the settings. */
  deny?: Array<string>;
  /** Narrows what those allow. */
  limit?: {
    /** Exceptions to deny. */
    allow?: Array<string>;
    /** Addresses and blocks; 0.0.0.0/0 is everything. */
    deny?: Array<string>;
  };
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type SetNetworkRulesResult = {
  /** As in the settings. */
  allow?: Array<string>;
  /** As in the settings. */
  deny?: Array<string>;
  /** Narrows what those allow. */
  limit?: {
    /** Exceptions to deny. */
    allow?: Array<string>;
    /** Addresses and blocks; 0.0.0.0/0 is everything. */
    deny?: Array<string>;
  };
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
};

export type SignalCommandArguments = {
  /** The executionId of that call. */
  target: string;
  /** A signal's name or number. Default "SIGINT". */
  signal?: string;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type SignalCommandResult = {
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
};

export type StartEnvironmentArguments = {
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type StartEnvironmentResult = {
  /** The backend's name. */
  environmentType: string;
  status: "initializing" | "connecting" | "connected" | "disconnected" | "error";
  /** Why it is disconnected or in error. */
  message?: string;
  workingDirectory: string;
  /** Its path as commands see it. */
  workspace?: string;
  containerId?: string;
  sandboxId?: string;
  ports?: Array<{
    hostPort: number;
    containerPort: number;
    /** Of the host's, where it listens. */
    address: string;
  }>;
  /** What is in force, if local commands are confined. */
  confinement?: Array<string>;
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
};

export type StartProcessArguments = {
  /** Shell text. Give this or argv. */
  command?: string;
  /** A program and its arguments, run with no shell. */
  argv?: Array<string>;
  /** Where to run; by default the working directory. */
  cwd?: string;
  /** Extra environment variables. */
  env?: Record<string, string>;
  /**
   * Give it a terminal, for programs that prompt or that buffer their output without one. All
   * output then arrives as stdout. Default false.
   */
  pty?: boolean;
  /** Of the terminal. Default 24. At most 10000. */
  rows?: number;
  /** Of the terminal. Default 80. At most 10000. */
  columns?: number;
  /** Then it and all it started are killed. 0 for none. Default 0. At most 2592000000. */
  timeoutMs?: number;
  /** Start with a copy of that lasting shell's directory, variables and bash functions. */
  shellId?: string;
  /** If false and with no terminal, its input is empty. Default true. */
  openInput?: boolean;
  /**
   * Hold it back rather than drop output that nobody has read, unless nobody has read for 10
   * seconds. Its timeout, and a wait for output, end with its own process. Default false.
   */
  paced?: boolean;
  /**
   * With paced: it is a person's foreground program. It waits for its reader, and its input
   * waits for it, however long that takes. Default false.
   */
  attended?: boolean;
  /** Start it again in each fork that is made while it runs. Default false. */
  restart?: boolean;
  /**
   * For a shell on a terminal: names a step that lasts until the next prompt. If it is empty,
   * this call is no step.
   */
  stepLabel?: string;
  /** Whom to act as, if the settings allow. */
  user?: string;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type StartProcessResult = {
  processId: string;
  /** Its id inside the environment. */
  pid: number;
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
  /**
   * If files changed: the step for undo, the counts added, modified and deleted, the first
   * paths, and what was lost.
   */
  changes?: Changes;
};

export type StartWatchArguments = {
  /** Absolute, or relative to the working directory. */
  path: string;
  /** Also in the folders beneath it, new ones too. Default false. */
  recursive?: boolean;
  /** Whom to act as, if the settings allow. */
  user?: string;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type StartWatchResult = {
  watchId: string;
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
};

export type StatFileArguments = {
  /** Absolute, or relative to the working directory. */
  path: string;
  /** Also the mode, owner, group and attributes. Default false. */
  details?: boolean;
  /** Whom to act as, if the settings allow. */
  user?: string;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type StatFileResult = {
  name: string;
  path: string;
  type: "file" | "directory" | "symlink" | "other";
  /** In bytes. */
  size: number;
  /** RFC 3339. */
  modified: string;
  /** Permissions in octal, like 0644. */
  mode?: string;
  /** Where a symlink points. */
  target?: string;
  /** This and the rest come with details. */
  owner?: string;
  group?: string;
  /** Of what a symlink leads to, if that can be reached. */
  targetType?: "file" | "directory" | "symlink" | "other";
  /** Its user.* extended attributes, without that prefix. */
  attributes?: Record<string, string>;
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
};

export type StopEnvironmentArguments = {
  /** Also remove its container or sandbox, if it has one. Default false. */
  remove?: boolean;
  /** Where the backend can, suspend its processes and end none. Default false. */
  freeze?: boolean;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type StopEnvironmentResult = {
  /** The backend's name. */
  environmentType: string;
  status: "initializing" | "connecting" | "connected" | "disconnected" | "error";
  /** Why it is disconnected or in error. */
  message?: string;
  workingDirectory: string;
  /** Its path as commands see it. */
  workspace?: string;
  containerId?: string;
  sandboxId?: string;
  ports?: Array<{
    hostPort: number;
    containerPort: number;
    /** Of the host's, where it listens. */
    address: string;
  }>;
  /** What is in force, if local commands are confined. */
  confinement?: Array<string>;
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
};

export type StopWatchArguments = {
  /** From start_watch. */
  watchId: string;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type StopWatchResult = {
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
};

export type TerminateProcessArguments = {
  /** From start_process. */
  processId: string;
  /** A signal's name or number. Default "SIGTERM". */
  signal?: string;
  /** How long they get to end by themselves. Default 2000. At most 600000. */
  graceMs?: number;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type TerminateProcessResult = {
  /** 128+n after signal n. */
  exitCode: number;
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
};

export type UndoArguments = {
  /** An earlier step instead: its id, or its call's executionId. */
  step?: string;
  /** All steps since the last prompt that an agent's hook reported. Default false. */
  turn?: boolean;
  /** Go ahead despite a conflict, even if others' work goes too. Default false. */
  force?: boolean;
  /** Only say what would change. Default false. */
  dryRun?: boolean;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type UndoResult = {
  /** The checkpoint that was restored, or the one before the step. */
  id: string;
  /** The first 1000 paths that were written or deleted. */
  changed: Array<string>;
  /** All of them. */
  changeCount: number;
  /** Up to 100 paths left as they were, being uncaptured then or now. */
  notCaptured: Array<{
    path: string;
    reason: "git" | "too_large" | "ignored" | "excluded" | "unreadable" | "special" | "too_deep" | "cache" | "mount" | "no_room" | "in_use";
    /** It existed then, and the forced undo or restore could not bring it back. */
    missing?: boolean;
  }>;
  /** The step that was taken back. */
  step?: {
    id: string;
    operation: string;
    summary: string;
  };
  /** Up to 20 later steps, which stay. */
  passedOver?: Array<{
    id: string;
    operation: string;
    summary: string;
  }>;
  /** Files in which others' later edits were kept. */
  merged?: Array<string>;
  /** What was done to git's own state. */
  git?: Array<string>;
  /** Git refs that stay, since outside work moved them. */
  keptRefs?: Array<string>;
};

export type WaitEventsArguments = {
  /** Only events with a higher sequence. Default 0. */
  after?: number;
  /** How long to wait if there is none. Default 0. At most 600000. */
  waitMs?: number;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type WaitEventsResult = {
  /** Oldest first. Each has sequence, type, time and its own fields. */
  events: Array<Record<string, unknown>>;
  /** Where to go on. */
  nextAfter: number;
  /** Events asked for, but too old to have been kept. */
  dropped: number;
  /** More events are waiting already. */
  hasMore: boolean;
  /**
   * after is from before a restart, and the events of that run are gone. They count as one in
   * dropped.
   */
  restarted?: boolean;
};

export type WatchEventsArguments = {
  /** From start_watch. */
  watchId: string;
  /** How long to wait if there is none. Default 0. At most 600000. */
  waitMs?: number;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type WatchEventsResult = {
  /** Oldest first. */
  events: Array<{
    /** Its path from the watched folder. */
    name: string;
    /** A move is a rename of the old name and a create of the new. */
    change: "create" | "write" | "remove" | "rename" | "chmod";
  }>;
  /** Some were lost since the last call. */
  overflowed: boolean;
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
};

export type WriteFileArguments = {
  /** Absolute, or relative to the working directory. */
  path: string;
  /** Written exactly; no line break is added. */
  content: string;
  /** Of content. Default "text". */
  encoding?: "text" | "base64";
  /** create fails if the file exists. Default "overwrite". */
  mode?: "overwrite" | "append" | "create";
  /** Its user.* extended attributes from now on, without that prefix. */
  attributes?: Record<string, string>;
  /**
   * For text that is not UTF-8 and has no byte-order mark: a name that iconv knows, like
   * windows-1252 or CP932.
   */
  charset?: string;
  /** Go ahead even if undo could not take it back. */
  force?: boolean;
  /** Whom to act as, if the settings allow. */
  user?: string;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type WriteFileResult = {
  path: string;
  /** Bytes written. */
  size: number;
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
  /**
   * If files changed: the step for undo, the counts added, modified and deleted, the first
   * paths, and what was lost.
   */
  changes?: Changes;
};

export type WriteToProcessArguments = {
  /** From start_process. */
  processId: string;
  /** The text; may be empty. */
  input: string;
  /** End it with a line break. Default false. */
  pressEnter?: boolean;
  /** Then signal the end of input. Default false. */
  close?: boolean;
  /**
   * For a shell on a terminal: names a step that lasts until the next prompt. If it is empty,
   * this call is no step.
   */
  stepLabel?: string;
  /** Your name for this call in events and records. */
  executionId?: string;
};

export type WriteToProcessResult = {
  /** Bytes sent. */
  size: number;
  /** If a lost sandbox was replaced: what came back. */
  replaced?: Record<string, unknown>;
  /**
   * If files changed: the step for undo, the counts added, modified and deleted, the first
   * paths, and what was lost.
   */
  changes?: Changes;
};
