// Commands and background processes.

import { Calls, type Options } from "./calls.js";
import type * as op from "./operations.js";
import type { Bytes } from "./shapes.js";
import { type OnText, post, readLive } from "./wire.js";

/** Shell text, or a program and its arguments to run with no shell. */
type Command = string | readonly string[];
/** A process's id, or what `startProcess` returned. */
type Process = string | { processId: string };

export interface ExecuteOptions
  extends Options<"execute_command", "command" | "argv" | "stdin" | "timeoutMs"> {
  stdin?: string | Bytes;
  /** Then the command and all that it started are killed. By default there is no limit. */
  timeoutMs?: number;
  /** Gets text as it is printed. A returned promise is awaited, and a throw ends the command. */
  onStdout?: OnText;
  onStderr?: OnText;
}

function argumentsFor(command: Command): { command?: string; argv?: string[] } {
  return Array.isArray(command) ? { argv: command } : { command: command as string };
}

function idOf(process: Process): string {
  return typeof process === "object" ? process?.processId : process;
}

export class Commands extends Calls {
  /** Runs a command to its end. A non-zero exit or a timeout is a result. */
  async execute(command: Command, options: ExecuteOptions = {}): Promise<op.ExecuteCommandResult> {
    const { stdin, timeoutMs = 0, onStdout, onStderr, signal, ...rest } = options;
    const [text, input] = typeof stdin === "string" ? [stdin] : [undefined, stdin];
    const args = { ...rest, ...argumentsFor(command), stdin: text, timeoutMs };
    // A host holds a plain answer back while its input is silent, and sends a live one at once.
    const isLive = onStdout || onStderr || (input && !(input instanceof Uint8Array));
    if (!isLive) return this.call("execute_command", args, { signal, input });
    const accept = "text/event-stream";
    const request = post(this.pathOf("execute_command"), args, { signal, input, accept });
    return readLive(this.transport.send(request), { stdout: onStdout, stderr: onStderr }, signal);
  }

  startProcess(
    command: Command,
    options?: Options<"start_process", "command" | "argv">,
  ): Promise<op.StartProcessResult> {
    return this.invoke("start_process", { ...options, ...argumentsFor(command) });
  }

  processStatus(
    process: Process,
    options?: Options<"process_status", "processId">,
  ): Promise<op.ProcessStatusResult> {
    return this.invoke("process_status", { ...options, processId: idOf(process) });
  }

  /** What came since the result `after`. If nothing did, it waits up to `waitMs`. */
  processOutput(
    process: Process,
    options: Options<"process_output", "processId" | "raw"> & {
      after?: op.ProcessOutputResult;
    } = {},
  ): Promise<op.ProcessOutputResult> {
    const { after, ...rest } = options;
    const offsets = { stdoutOffset: after?.stdoutOffset, stderrOffset: after?.stderrOffset };
    return this.invoke("process_output", { ...offsets, ...rest, processId: idOf(process) });
  }

  writeToProcess(
    process: Process,
    input: string | Bytes,
    options?: Options<"write_to_process", "processId" | "input">,
  ): Promise<op.WriteToProcessResult> {
    const args = { ...options, processId: idOf(process) };
    return typeof input === "string"
      ? this.invoke("write_to_process", { ...args, input })
      : this.invoke("write_to_process", { ...args, input: "" }, input);
  }

  /** As in node:child_process, `killSignal` is what the process gets, and `signal` aborts the call. */
  terminateProcess(
    process: Process,
    options: Options<"terminate_process", "processId" | "signal"> & { killSignal?: string } = {},
  ): Promise<op.TerminateProcessResult> {
    const { killSignal, signal, ...rest } = options;
    const args = { ...rest, processId: idOf(process), signal: killSignal };
    return this.call("terminate_process", args, { signal });
  }

  async listProcesses(
    options: Options<"list_processes"> = {},
  ): Promise<op.ListProcessesResult["processes"]> {
    return (await this.invoke("list_processes", options)).processes;
  }
}
