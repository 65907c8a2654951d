// The open connections. Calls block until they end, so each connection has a thread of its own, and
// the listener's loop only accepts clients, sends heartbeats and drives the drain. At the limit,
// the longest idle connection is closed. If none is idle, a new client gets a 429, or stays in the
// kernel's backlog when descriptors are too scarce to accept it.
#pragma once

#include <list>

#include "server/fleet/metrics.hpp"
#include "server/http/exchange.hpp"

namespace envhost::server::http {

// Answers a request. An exception is sent as {code, message}, if nothing was sent yet.
using Handler = std::function<void(Exchange&)>;

// Only the listener's thread may call these functions.
class ConnectionSet {
 public:
  // The arguments must outlive this object.
  ConnectionSet(ServerState& shared, const Handler& handler, Metrics& metrics);
  ConnectionSet(const ConnectionSet&) = delete;
  ConnectionSet& operator=(const ConnectionSet&) = delete;
  // Cancels the requests that still run, and waits for their threads.
  ~ConnectionSet();

  // Makes room for a client in the backlog. Returns false if the client must keep waiting.
  bool make_room();
  void add(std::unique_ptr<Socket> socket, std::string client);

  // Sends the heartbeats that are due.
  void tick();
  // Closes the idle connections and ends the endless streams. True once no connection is left.
  bool drain(bool cancel_all);

 private:
  class Connection;

  bool close_longest_idle(Clock::duration at_least);

  ServerState& shared_;
  const Handler& handler_;
  Metrics& metrics_;
  bool next_is_refused_ = false;

  std::mutex mutex_;
  std::condition_variable left_;
  std::list<Connection> connections_;
};

}  // namespace envhost::server::http
