// One call's traffic on a connection, on the caller's own thread.
#pragma once

#include "link/connection.hpp"

namespace envhost::link {

class Connection::Exchange {
 public:
  Exchange(Connection& connection, const Call& call);
  ~Exchange();

  Result run();

 private:
  void send_request();
  bool take_output();
  void pass_on(wire::Type type, std::string_view bytes);
  void give_credit();
  void wait_and_feed();
  void feed(std::size_t credit);
  void give_up(Error why);

  Connection& connection_;
  const Call& call_;
  Inbox inbox_;
  std::uint32_t id_;
  bool feeding_;
  bool may_be_quick_;  // until its first wait, and never for a command
  Output output_;
  std::size_t taken_ = 0;
  std::optional<Error> given_up_;
  Deadline answer_deadline_;
};

}  // namespace envhost::link
