// A guest stream over an exec, and over another whenever that one breaks.
//
// An exec passes through the API server and the kubelet, and breaks when either restarts. So the
// first exec starts a relay in the pod, later ones resume that relay by its id, and
// wire::ResumableStream resends what was lost. One thread does this work. The host reads and writes
// a socket pair, and sees only a delay.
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
  std::string name;             // streams with the same name reach the same guest
  std::int64_t orphan_seconds;  // how long the guest lives with no stream; 0 is for ever
};

class ExecTransport final : public link::Transport {
 public:
  // Before each reconnect, `is_lost(cancel_fd)` says whether the pod is gone for good.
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
  // Moves bytes until the host or the guest ends the stream. If the exec ends first, returns how.
  std::optional<Exec::Outcome> pump(Exec& exec);
  void exchange_with_host(bool has_input);
  std::unique_ptr<Exec> resume(const std::string& cause);

  std::shared_ptr<Cluster> cluster_;
  GuestAddress guest_;
  std::string relay_id_;
  std::function<bool(int)> is_lost_;
  link::SocketTransport near_end_;
  Fd far_end_;
  Flag closed_;

  // Only `thread_` uses these members.
  wire::ResumableStream stream_;
  std::string for_host_;
  Deadline give_up_at_;  // empty until the guest has spoken

  std::mutex mutex_;
  std::optional<std::string> failure_;
  std::jthread thread_;
};

}  // namespace envhost::kubernetes
