// The emitter on which all adapters report their status.

import { EventEmitter } from "node:events";
import type { Status } from "../shapes.js";
import type { ExecutionAdapterType } from "./interface.js";

export enum AgentEventType {
  ENVIRONMENT_STATUS_CHANGED = "environment:status",
}

export interface EnvironmentStatusEvent {
  environmentType: ExecutionAdapterType;
  status: Status;
  isReady: boolean;
  /** Why the environment is disconnected or in error. */
  error?: string;
}

type Listener = (event: EnvironmentStatusEvent) => void;

interface AgentEventEmitter extends EventEmitter {
  on(type: AgentEventType, listener: Listener): this;
  on(...any: Parameters<EventEmitter["on"]>): this;
  once(type: AgentEventType, listener: Listener): this;
  once(...any: Parameters<EventEmitter["once"]>): this;
}

// The whole program shares it, so Node's warning at ten listeners would come too soon.
export const AgentEvents: AgentEventEmitter = new EventEmitter().setMaxListeners(50);
