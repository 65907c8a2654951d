// The types that no operation's description gives: those of events, and of the server's own routes.

import type { CreateCheckpointResult, EnvironmentStatusResult } from "./operations.js";

export type NotCaptured = CreateCheckpointResult["notCaptured"][number];
export type Status = EnvironmentStatusResult["status"];

/** What one call changed. */
export interface Changes {
  /** For `undo`. */
  step: string;
  added: number;
  modified: number;
  deleted: number;
  /** The first few. */
  paths: string[];
  /** What the call destroyed that undo cannot bring back. */
  lost: string[];
  /** What the call did to git's own state. */
  git?: string[];
  /** What the call wrote that no checkpoint holds. */
  notCaptured?: NotCaptured[];
}

/** Each type of event has further fields of its own. */
export interface EnvironmentEvent {
  sequence: number;
  type: string;
  time: string;
  [field: string]: unknown;
}

export interface StatusEvent extends EnvironmentEvent {
  type: "environment_status";
  environmentType: string;
  status: Status;
  /** Why the environment is disconnected or in error. */
  message?: string;
}

/** What a fork got of its source, and what did not come along. */
export interface Origin {
  scope: "machine" | "workspace";
  checkpoint?: string;
  notCaptured?: NotCaptured[];
  notRestarted: string[];
}

export interface Token {
  id: string;
  token: string;
}

/** `console` is one. */
export interface Logger {
  debug(message: string): void;
  info(message: string): void;
  warn(message: string): void;
  error(message: string): void;
}

export interface Abortable {
  /** Aborting cancels the call in the host, and rejects it with the signal's reason. */
  signal?: AbortSignal;
}

/** Bytes at once, or in pieces, as a Node or web stream gives them. */
export type Bytes = Uint8Array | Iterable<Uint8Array> | AsyncIterable<Uint8Array>;
