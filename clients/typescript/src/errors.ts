// One error class for each of the host's error codes.

/** A call failed. A command that exits non-zero or times out is a result instead. */
export class EnvhostError extends Error {
  /** One of the host's codes. A newer host may know codes that have no class here. */
  code = "internal";
  /** `mayHaveRun` is true when the call was sent and its answer was lost. */
  details: { mayHaveRun?: boolean; [name: string]: unknown } = {};

  constructor(message: string, options?: ErrorOptions) {
    super(message, options);
    this.name = new.target.name;
  }
}

/** An argument or a setting is wrong. */
export class InvalidArgumentError extends EnvhostError {
  override code = "invalid_argument";
}

/** There is no such file, process, checkpoint or environment. */
export class NotFoundError extends EnvhostError {
  override code = "not_found";
}

/** Something is in the way. */
export class AlreadyExistsError extends EnvhostError {
  override code = "already_exists";
}

/** A file was needed, and this is a folder. */
export class IsDirectoryError extends EnvhostError {
  override code = "is_directory";
}

/** A folder was needed, and this is not one. */
export class NotDirectoryError extends EnvhostError {
  override code = "not_directory";
}

/** The file system, a policy or the server refused. */
export class PermissionDeniedError extends EnvhostError {
  override code = "permission_denied";
}

/** The path leads out of the workspace. */
export class OutsideWorkspaceError extends EnvhostError {
  override code = "outside_workspace";
}

/** The text to replace is not in the file. */
export class NoMatchError extends EnvhostError {
  override code = "no_match";
}

/** The text to replace is in the file more than once. */
export class AmbiguousMatchError extends EnvhostError {
  override code = "ambiguous_match";
}

/** A size is over its limit. */
export class TooLargeError extends EnvhostError {
  override code = "too_large";
}

/** A limit was reached for now. The call did not run. */
export class BusyError extends EnvhostError {
  override code = "busy";
}

/** Going ahead would destroy something, so nothing was done. `force: true` goes ahead. */
export class ConflictError extends EnvhostError {
  override code = "conflict";
}

/** The pipeline cannot do this. */
export class UnsupportedError extends EnvhostError {
  override code = "unsupported";
}

/** The host or its backend cannot be reached. The call may have run. */
export class UnavailableError extends EnvhostError {
  override code = "unavailable";
}

/** The host cancelled the call. A call that you abort rejects with its signal's reason instead. */
export class CancelledError extends EnvhostError {
  override code = "cancelled";
}

/** A fault in the host or a plugin. */
export class InternalError extends EnvhostError {
  override code = "internal";
}

const CLASSES = new Map<string, typeof EnvhostError>([
  ["invalid_argument", InvalidArgumentError],
  ["not_found", NotFoundError],
  ["already_exists", AlreadyExistsError],
  ["is_directory", IsDirectoryError],
  ["not_directory", NotDirectoryError],
  ["permission_denied", PermissionDeniedError],
  ["outside_workspace", OutsideWorkspaceError],
  ["no_match", NoMatchError],
  ["ambiguous_match", AmbiguousMatchError],
  ["too_large", TooLargeError],
  ["busy", BusyError],
  ["conflict", ConflictError],
  ["unsupported", UnsupportedError],
  ["unavailable", UnavailableError],
  ["cancelled", CancelledError],
  ["internal", InternalError],
]);

/** @internal The error that a host's answer describes, if it describes one. */
export function errorFrom(body: unknown): EnvhostError | undefined {
  const { code, message, details } = (body ?? {}) as Partial<EnvhostError>;
  if (typeof code !== "string" || typeof message !== "string") return undefined;
  const error = new (CLASSES.get(code) ?? EnvhostError)(message);
  error.code = code;
  error.details = details ?? {};
  return error;
}
