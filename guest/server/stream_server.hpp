// Serves the calls on one stream.
//
// The workers follow the leader/followers pattern. All idle workers wait on one epoll instance, and
// EPOLLONESHOT wakes one of them. That worker reads a request, rearms the input for the others, and
// runs the call itself. A separate reading thread would cost each call one more wake-up.
#pragma once

#include <atomic>
#include <memory>
#include <unordered_map>

#include "guest/server/request_assembler.hpp"
#include "guest/server/served_call.hpp"

namespace envhost::guest {

struct GuestState;
struct Session;

class StreamServer : public std::enable_shared_from_this<StreamServer> {
 public:
  // The workers keep the server alive until the stream has ended and every call has returned.
  static std::shared_ptr<StreamServer> start(GuestState& state, Fd input, Fd output,
                                             std::function<void()> on_end);
  ~StreamServer();

  // Cancels every call, and gives them a moment to clean up.
  void finish();

 private:
  using Calls = std::vector<std::shared_ptr<ServedCall>>;

  StreamServer(GuestState& state, Fd input, Fd output, std::function<void()> on_end);

  void add_worker();
  void work();
  void watch_input(int operation, std::uint32_t events);
  Calls read_requests();
  void accept(const wire::Frame& frame, Calls& requests);
  void accept_request(const wire::Frame& frame, Calls& requests);
  void run_all(const Calls& requests);
  void run(ServedCall& call);
  void forget(const ServedCall& call);
  Result answer(Call& call, ServedCall& served);
  void shut_down();
  void cancel_all();

  GuestState& state_;
  Fd input_;
  FrameWriter writer_;
  std::function<void()> on_end_;
  Fd epoll_;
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
