// A guest stream over an exec, and over another whenever that one breaks.
#pragma once

#include <functional>
#include <mutex>
#include <thread>

#include "api/cluster.hpp"
#include "link/transport.hpp"
#include "wire/resumable_stream.hpp"

namespace envhost::kubernetes {

// How long the host tries to get a new exec.
inline constexpr std::int64_t longest_outage_ms = 120'000;

struct GuestAddress {
  ExecTarget target;
  std::string program;
  std::string name;             // streams with the same one reach the same guest
  std::int64_t orphan_seconds;  // that it lives with no stream; 0 is for ever
};

class ExecTransport final : public link::Transport {
 public:
  // `is_lost` is asked, with a cancellation descriptor, whether to give the pod up.
  ExecTransport(std::shared_ptr<Cluster> cluster, GuestAddress guest,
                std::function<bool(int)> is_lost, int cancel_fd);
  ~ExecTransport() override { shut_down(); }

  [[nodiscard]] int ready_fd() const override { return near_end_.ready_fd(); }
  std::optional<std::size_t> read(std::span<char> buffer) override;
  void write(std::string_view bytes) override { near_end_.write(bytes); }
  void shut_down() override;

 private:
  ExecTransport(std::shared_ptr<Cluster> cluster, GuestAddress guest, std::pair<Fd, Fd> ends);

  void run(std::unique_ptr<Exec> exec);
  // Until either end has ended, or else the exec has: then it says how.
  std::optional<Exec::Ending> carry(Exec& exec);
  void exchange_with_host(bool has_input);
  std::unique_ptr<Exec> resume(const std::string& cause);

  std::shared_ptr<Cluster> cluster_;
  GuestAddress guest_;
  std::string relay_id_;
  std::function<bool(int)> is_lost_;
  link::SocketTransport near_end_;
  Fd far_end_;
  Flag closed_;

  // The thread's own.
  wire::ResumableStream stream_;
  std::string for_host_;
  Deadline give_up_at_;  // empty until the guest has spoken

  std::mutex mutex_;
  std::optional<std::string> failure_;
  std::jthread thread_;
};

}  // namespace envhost::kubernetes
