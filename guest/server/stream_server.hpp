// Serves the calls on one stream.
//
// Its idle threads all wait for the stream. The one that reads a request also runs it, after
// handing the reading on, so a call starts with no wake-up between the two.
#pragma once

#include <atomic>
#include <memory>
#include <unordered_map>

#include "guest/server/request_assembler.hpp"
#include "guest/server/served_call.hpp"

namespace envhost::guest {

struct Machine;
struct Session;

class StreamServer : public std::enable_shared_from_this<StreamServer> {
 public:
  // Its threads keep it alive until the stream has ended and every call has returned.
  static std::shared_ptr<StreamServer> start(Machine& machine, Fd input, Fd output,
                                             std::function<void()> on_end);
  ~StreamServer();

  // Cancels every call, and gives them a moment to clean up.
  void finish();

 private:
  using Calls = std::vector<std::shared_ptr<ServedCall>>;

  StreamServer(Machine& machine, Fd input, Fd output, std::function<void()> on_end);

  void add_worker();
  void work();
  void watch_input(int operation, std::uint32_t events);
  Calls read_requests();
  void accept(const wire::Frame& frame, Calls& requests);
  void accept_request(const wire::Frame& frame, Calls& requests);
  void run_all(const Calls& requests);
  void run(ServedCall& call);
  void forget(const ServedCall& call);
  Result answer(Call& call);
  void shut_down();
  void cancel_all();

  Machine& machine_;
  Fd input_;
  FrameWriter writer_;
  std::function<void()> on_end_;
  Fd turns_;
  Flag end_;
  std::atomic<int> idle_workers_{0};
  std::atomic<bool> ended_{false};
  std::atomic<bool> shutting_down_{false};

  std::mutex read_mutex_;
  wire::Decoder decoder_;
  RequestAssembler assembler_;

  std::mutex mutex_;
  std::condition_variable call_ended_;
  std::unordered_map<std::uint32_t, std::shared_ptr<ServedCall>> calls_;
  std::shared_ptr<Session> session_;
};

}  // namespace envhost::guest
