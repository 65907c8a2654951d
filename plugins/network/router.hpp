// Serves an environment's lookups and connections: checks each, dials, and has the backend carry
// it.
#pragma once

#include <functional>

#include "dialler.hpp"
#include "journal.hpp"
#include "rules.hpp"
#include "threads/workers.hpp"
#include "wire/network.hpp"

namespace envhost::network {

// Safe from many threads. The destructor ends all connections.
class Router {
 public:
  using Next = std::function<Result(const Call&)>;

  Router(Next next, Journal& journal, std::shared_ptr<const RuleSet> rules);
  Router(const Router&) = delete;
  Router& operator=(const Router&) = delete;
  ~Router() { stopping_.raise(); }

  [[nodiscard]] std::shared_ptr<const RuleSet> rules() const;
  // Resets the open connections that the new rules refuse.
  void set_rules(std::shared_ptr<const RuleSet> rules);
  // Waits for bytes that commands have sent, and that have not arrived yet. False if it gave up.
  bool finish_sending();

 private:
  struct Open {
    Destination destination;
    int socket;
  };

  void take_requests();
  void answer_lookup(const wire::NetworkRequest& request);
  void connect(const wire::NetworkRequest& request);
  std::vector<Address> allowed_addresses(const wire::NetworkRequest& request);
  void carry(const wire::NetworkRequest& request, const Dialled& dialled);
  void fail(const wire::NetworkRequest& request, bool is_allowed, std::string problem);

  template <class Operation>
  Result call(Operation request) {
    return next_(Call{.cancel_fd = stopping_.fd()}.nested(std::move(request)));
  }

  Next next_;
  Journal& journal_;
  Resolver resolver_;
  Flag stopping_;
  mutable std::mutex mutex_;
  std::shared_ptr<const RuleSet> rules_;
  std::list<Open> open_;
  std::atomic<int> dialling_ = 0;
  Workers workers_;
  std::jthread taker_{[this] { take_requests(); }};
};

}  // namespace envhost::network
