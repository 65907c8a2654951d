// The open connections and their threads.
#pragma once

#include <list>

#include "server/http/connection.hpp"

namespace envhost::host::http {

// For one thread, the listener's.
class Crowd {
 public:
  // The arguments must outlive it.
  Crowd(Surroundings& around, const Handler& handler, service::Metrics& metrics)
      : around_{around}, handler_{handler}, metrics_{metrics} {}
  Crowd(const Crowd&) = delete;
  Crowd& operator=(const Crowd&) = delete;
  // Cancels what still runs, and waits for it.
  ~Crowd();

  // Makes room for a client that waits. False if that has to wait on.
  bool make_room();
  void add(std::unique_ptr<Socket> socket, std::string client);

  // Sends the heartbeats that are due.
  void tick();
  // Closes the idle connections and ends the endless streams. True once no connection is left.
  bool thin_out(bool cancel_all);

 private:
  bool close_longest_idle(Clock::duration at_least);

  Surroundings& around_;
  const Handler& handler_;
  service::Metrics& metrics_;
  bool next_is_refused_ = false;

  std::mutex mutex_;
  std::condition_variable left_;
  std::list<Connection> connections_;
};

}  // namespace envhost::host::http
