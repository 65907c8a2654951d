// What the server answers, and the two libraries of libraries.js.

type Child = Node | string | number | false | null | undefined | Child[];

type Operations = import("../../../clients/typescript/src/operations.ts").Operations;
/** A merge is a route of the server, and answers as an undo does. */
type Results = { [Name in keyof Operations]: Operations[Name]["result"] } & { merge: Restored };
type Restored = Operations["undo"]["result"];
type Entry = Results["read_timeline"]["entries"][number];
type FileChange = Results["diff_checkpoint"]["files"][number];
type NotCaptured = Restored["notCaptured"][number];
type ProcessSummary = Results["list_processes"]["processes"][number];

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
