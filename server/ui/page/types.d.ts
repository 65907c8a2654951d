// What the server answers, as far as the page reads it, and the two libraries of libraries.js.

type Child = Node | string | number | false | null | undefined | Child[];

interface FileChange {
  path: string;
  change: "added" | "modified" | "deleted";
  files?: number;
  addedLines?: number;
  deletedLines?: number;
}

interface NotCaptured {
  path: string;
  reason: string;
  missing?: boolean;
}

interface Entry {
  sequence: number;
  id: string;
  after: string;
  step?: string;
  operation: string;
  summary: string;
  time: string;
  session: string;
  client?: string;
  running: boolean;
  unsure: boolean;
  undone?: boolean;
  changes?: FileChange[];
  changeCount?: number;
  git?: string[];
  lost?: string[];
  outcome?: {
    durationMs?: number;
    exitCode?: number;
    failure?: string;
    connections?: { host: string; port: number; allowed: boolean }[];
  };
}

interface Restored {
  id: string;
  changed: string[];
  changeCount: number;
  notCaptured: NotCaptured[];
  step?: { id: string; operation: string; summary: string };
  merged?: string[];
  git?: string[];
  keptRefs?: string[];
}

interface Environment {
  id: string;
  name?: string;
  forkedFrom?: string;
  status?: string;
  message?: string;
  pipeline?: string;
  image?: string;
  created?: string;
  labels?: Record<string, string>;
}

/** `workspace` is set by `envhost ui`, and not by a server. */
interface Fleet {
  workspace?: string;
  environments: Environment[];
}

interface ProcessSummary {
  processId: string;
  command: string;
  started: string;
  running: boolean;
  exitCode?: number;
}

interface Results {
  read_timeline: { entries: Entry[]; next?: number; version: string };
  capture_present: { id: string; origin?: string };
  diff_checkpoint: { files: FileChange[]; truncated: boolean; git?: string[] };
  compare_file: { patch: string; before?: string; after?: string; hidden: boolean };
  undo: Restored;
  redo: Restored;
  restore_checkpoint: Restored;
  merge: Restored;
  measure_processes: { processes: number; cpuMs: number; memoryBytes: number; ports: number[] };
  list_processes: { processes: ProcessSummary[] };
  process_output: {
    stdout: string;
    stderr: string;
    stdoutOffset: number;
    stderrOffset: number;
    running: boolean;
    hasMore: boolean;
  };
}

/** What a diff shows: the step `id`, or with `to` all that differs between two checkpoints. */
interface Span {
  environment: string;
  id: string;
  to?: string;
  paths?: string[];
}

/** One of the page's main views. It lasts until the address names another, or another environment. */
interface View {
  element: HTMLElement;
  /** Follows a change of the address. */
  update?(): void;
  /** By `KeyboardEvent.key`. */
  keys?: Record<string, () => void>;
}

interface PrismToken {
  type: string;
  content: string | PrismToken | (string | PrismToken)[];
}

interface Window {
  Prism: {
    languages?: Record<string, object>;
    tokenize(text: string, grammar: object): (string | PrismToken)[];
  };
  Diff?: {
    diffWordsWithSpace(
      before: string,
      after: string,
    ): { value: string; added?: boolean; removed?: boolean }[];
  };
}
