// A workspace's steps and checkpoints.

import type { Options } from "./calls.js";
import { InvalidArgumentError } from "./errors.js";
import { Files } from "./files.js";
import type * as op from "./operations.js";
import { gather } from "./wire.js";

export class History extends Files {
  createCheckpoint(
    label?: string,
    options?: Options<"create_checkpoint", "label">,
  ): Promise<op.CreateCheckpointResult> {
    return this.invoke("create_checkpoint", { ...options, label });
  }

  /** Newest first. */
  listCheckpoints(
    options: Options<"list_checkpoints"> = {},
  ): Promise<op.ListCheckpointsResult["checkpoints"]> {
    return this.allOf("list_checkpoints", options, (page) => page.checkpoints);
  }

  diffCheckpoint(
    id: string,
    options?: Options<"diff_checkpoint", "id" | "raw">,
  ): Promise<op.DiffCheckpointResult> {
    return this.invoke("diff_checkpoint", { ...options, id });
  }

  /** All that the workspace has changed since a checkpoint, for `git apply`. */
  exportPatch(
    id: string,
    { to, signal }: Pick<Options<"diff_checkpoint">, "to" | "signal"> = {},
  ): Promise<Uint8Array> {
    return gather(this.stream("diff_checkpoint", { id, to, paths: ["."] }, { signal }));
  }

  restoreCheckpoint(
    id: string,
    options?: Options<"restore_checkpoint", "id">,
  ): Promise<op.RestoreCheckpointResult> {
    return this.invoke("restore_checkpoint", { ...options, id });
  }

  /** Takes back the latest step, or `options.step`. Rejects with ConflictError if it cannot. */
  async undo(options: Options<"undo"> = {}): Promise<op.UndoResult> {
    // `result.changes?.step` of a call that changed nothing must not take back another call's work.
    if ("step" in options && (options.step ?? "") === "") {
      throw new InvalidArgumentError(
        "step has no value; a call with no changes has nothing to undo, and undo() takes back the latest step",
      );
    }
    return this.invoke("undo", options);
  }

  redo(options: Options<"redo"> = {}): Promise<op.RedoResult> {
    return this.invoke("redo", options);
  }
}
