// Files and folders, as text, as exact bytes and as tar archives.

import type { Options } from "./calls.js";
import { Commands } from "./commands.js";
import { InvalidArgumentError } from "./errors.js";
import type * as op from "./operations.js";
import type { Bytes } from "./shapes.js";
import { gather } from "./wire.js";

type ReadBytesOptions = Pick<
  Options<"read_file">,
  "byteOffset" | "maxBytes" | "user" | "executionId" | "signal"
>;

export class Files extends Commands {
  /** A page of a file's text, or of a PDF's. `hasMore` says whether the file goes on. */
  readFile(
    path: string,
    options?: Options<"read_file", "path" | "raw">,
  ): Promise<op.ReadFileResult> {
    return this.invoke("read_file", { ...options, path });
  }

  /** The file's exact bytes, in memory. */
  readBytes(path: string, options?: ReadBytesOptions): Promise<Uint8Array> {
    return gather(this.readStream(path, options));
  }

  /** The file's exact bytes, of any size. */
  readStream(path: string, options: ReadBytesOptions = {}): AsyncGenerator<Uint8Array, void> {
    const { signal, ...args } = options;
    return this.stream("read_file", { ...args, path }, { signal });
  }

  async writeFile(
    path: string,
    content: string,
    options?: Options<"write_file", "path" | "content">,
  ): Promise<op.WriteFileResult> {
    if (typeof content !== "string") {
      throw new InvalidArgumentError("writeFile takes text; for bytes, use writeBytes");
    }
    return this.invoke("write_file", { ...options, path, content });
  }

  /** If `data` fails halfway, the old file stays whole. */
  async writeBytes(
    path: string,
    data: Bytes,
    options?: Options<"write_file", "path" | "content" | "encoding" | "charset">,
  ): Promise<op.WriteFileResult> {
    if (!data || typeof data !== "object") {
      throw new InvalidArgumentError("writeBytes takes bytes; for text, use writeFile");
    }
    return this.invoke("write_file", { ...options, path }, data);
  }

  editFile(
    path: string,
    search: string,
    replace: string,
    options?: Options<"edit_file", "path" | "search" | "replace" | "edits">,
  ): Promise<op.EditFileResult> {
    return this.invoke("edit_file", { ...options, path, search, replace });
  }

  /** Takes a unified diff, or the form that starts with *** Begin Patch. All files change, or none. */
  applyPatch(
    patch: string,
    options?: Options<"apply_patch", "patch">,
  ): Promise<op.ApplyPatchResult> {
    return this.invoke("apply_patch", { ...options, patch });
  }

  listFiles(
    path = ".",
    options?: Options<"list_files", "path">,
  ): Promise<op.ListFilesResult["entries"]> {
    return this.allOf("list_files", { ...options, path }, (page) => page.entries);
  }

  statFile(path: string, options?: Options<"stat_file", "path">): Promise<op.StatFileResult> {
    return this.invoke("stat_file", { ...options, path });
  }

  /** A folder goes with all that is in it. */
  deleteFile(path: string, options?: Options<"delete_file", "path">): Promise<op.DeleteFileResult> {
    return this.invoke("delete_file", { ...options, path });
  }

  moveFile(
    path: string,
    destination: string,
    options?: Options<"move_file", "path" | "destination">,
  ): Promise<op.MoveFileResult> {
    return this.invoke("move_file", { ...options, path, destination });
  }

  makeDirectory(
    path: string,
    options?: Options<"make_directory", "path">,
  ): Promise<op.MakeDirectoryResult> {
    return this.invoke("make_directory", { ...options, path });
  }

  changeDirectory(
    path: string,
    options?: Options<"change_directory", "path">,
  ): Promise<op.ChangeDirectoryResult> {
    return this.invoke("change_directory", { ...options, path });
  }

  findFiles(pattern: string, options?: Options<"find_files", "pattern">): Promise<string[]> {
    return this.allOf("find_files", { ...options, pattern }, (page) => page.paths);
  }

  searchFiles(
    pattern: string,
    options?: Options<"search_files", "pattern">,
  ): Promise<op.SearchFilesResult["matches"]> {
    return this.allOf("search_files", { ...options, pattern }, (page) => page.matches);
  }

  /** A folder's contents, or one file, as a tar stream. */
  exportArchive(
    path = ".",
    options: Options<"export_archive", "path"> = {},
  ): AsyncGenerator<Uint8Array, void> {
    const { signal, ...args } = options;
    return this.stream("export_archive", { ...args, path }, { signal });
  }

  /** Unpacks a tar stream, plain or gzipped, into a folder. */
  importArchive(
    data: Bytes,
    path = ".",
    options?: Options<"import_archive", "path">,
  ): Promise<op.ImportArchiveResult> {
    return this.invoke("import_archive", { ...options, path }, data);
  }
}
