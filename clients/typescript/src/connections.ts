// The sockets to one host. This client uses node:http, because fetch gives up on an answer after
// five minutes and cannot let a program exit while a request is open.

import http from "node:http";
import https from "node:https";
import net from "node:net";
import tls from "node:tls";

// A server closes an idle connection, and a call sent on one just then is lost. While a program
// blocks, no timer fires and no answer is read. So a connection's age is checked at each use, and
// counts from the start of its last request.
const LONGEST_IDLE_MS = 1000;

const tcpBeneath = new WeakMap<net.Socket, net.Socket>();

/** Makes each TCP socket itself, since a TLS socket offers no way to reset its connection. */
class TlsAgent extends https.Agent {
  createConnection(options: tls.ConnectionOptions & net.TcpNetConnectOpts): net.Socket {
    const tcp = net.connect({ host: options.host, port: options.port, noDelay: true });
    const secure = tls.connect({ ...options, socket: tcp });
    tcpBeneath.set(secure, tcp);
    return secure;
  }
}

export class Connections {
  readonly #isSecure: boolean;
  readonly #agent: http.Agent;
  readonly #lastUse = new WeakMap<net.Socket, number>();

  constructor(url: URL, ca?: string) {
    const options = { keepAlive: true, maxFreeSockets: 20 };
    this.#isSecure = url.protocol === "https:";
    this.#agent = this.#isSecure ? new TlsAgent({ ...options, ca }) : new http.Agent(options);
  }

  request(url: URL, options: http.RequestOptions): http.ClientRequest {
    const now = performance.now();
    for (const socket of Object.values(this.#agent.freeSockets).flat()) {
      if (socket && now - (this.#lastUse.get(socket) ?? 0) > LONGEST_IDLE_MS) socket.destroy();
    }
    return (this.#isSecure ? https : http)
      .request(url, { ...options, agent: this.#agent })
      .on("socket", (socket) => this.#lastUse.set(socket, now));
  }

  close(): void {
    this.#agent.destroy();
  }
}

/** Ends a request by a reset. A plain close would wait behind input that a command does not read. */
export function cut(request: http.ClientRequest): void {
  // Node marks a finished request as destroyed, and its socket may carry another call by now.
  if (request.destroyed) return;
  const { socket } = request;
  // libuv refuses to reset a socket that is shutting down, and Node then spins forever at exit.
  // TLS shuts down the TCP socket without marking it as ended, so the outer socket is asked.
  if (socket && !socket.writableEnded) {
    const tcp = tcpBeneath.get(socket) ?? socket;
    if (!tcp.connecting && !tcp.destroyed) tcp.resetAndDestroy();
  }
  request.destroy();
}
