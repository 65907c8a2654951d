/// <reference lib="esnext.disposable" preserve="true" />
// Run commands and file operations for AI agents, with undo. See docs/reference/typescript.md.

export {
  DockerExecutionAdapter,
  E2BExecutionAdapter,
  LocalExecutionAdapter,
} from "./adapters/backends.js";
export {
  type CheckpointInfo,
  CheckpointManager,
  type CheckpointMetadata,
} from "./adapters/checkpoint-manager.js";
export { CheckpointingExecutionAdapter } from "./adapters/checkpointing.js";
export { AgentEvents, AgentEventType, type EnvironmentStatusEvent } from "./adapters/events.js";
export { createExecutionAdapter } from "./adapters/factory.js";
export type * from "./adapters/interface.js";
export type { ExecuteOptions } from "./commands.js";
export { Environment, type ForkOptions, type Subscription } from "./environment.js";
export {
  AlreadyExistsError,
  AmbiguousMatchError,
  BusyError,
  CancelledError,
  ConflictError,
  EnvhostError,
  InternalError,
  InvalidArgumentError,
  IsDirectoryError,
  NoMatchError,
  NotDirectoryError,
  NotFoundError,
  OutsideWorkspaceError,
  PermissionDeniedError,
  TooLargeError,
  UnavailableError,
  UnsupportedError,
} from "./errors.js";
export { type CreateOptions, Host } from "./host.js";
export type * from "./operations.js";
export { findProgram, type StartOptions } from "./private-host.js";
export type { Settings } from "./settings.js";
export type * from "./shapes.js";
export { createEnvironment, type EnvironmentOptions } from "./sole-environment.js";
