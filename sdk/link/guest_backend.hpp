// The base of a backend whose operations are answered by envhost's guest program.
//
// A subclass implements connect(), which returns a stream to a guest, and inherits every operation,
// the status events and reconnection. The first call connects. If the stream is lost, calls in
// flight fail and are never resent, since they may have run. The next call connects again, or a
// background thread does so sooner if diagnose() says that the machine still runs.
#pragma once

#include <envhost/operations/environment.hpp>
#include <envhost/plugin.hpp>
#include <mutex>

#include "link/connection.hpp"
#include "link/image_twin.hpp"
#include "link/port_forwarder.hpp"
#include "link/reconnector.hpp"
#include "wire/configure.hpp"
#include "wire/options.hpp"

namespace envhost::link {

// The settings that every such backend has, apart from its workspace.
struct GuestSettings {
  StringMap env;
  std::optional<std::string> shell;
  std::vector<std::string> allow_users;

  void fields(auto& field) {
    field.optional("env", env, "Environment variables for every command.");
    field.optional("shell", shell, "What runs shell text; by default bash if present, else sh.");
    field.optional("allow_users", allow_users, "Whom else a call may act as; \"*\" is anyone.");
  }

  [[nodiscard]] wire::Configure configuration(const std::string& workspace) const {
    return {.workspace = workspace, .env = env, .shell = shell, .allow_users = allow_users};
  }
};

// Makes the host's workspace folder if it is missing, with a warning in case its name was a typo.
void make_workspace(const Setup& setup);

class GuestBackend : public Backend {
 public:
  Result call(Call& call) override;
  void close(Closing how) override;

 protected:
  struct Guest {
    std::unique_ptr<Transport> transport;
    wire::Configure configuration;
    std::optional<std::string> container_id{};
    std::optional<std::string> sandbox_id{};
    std::optional<std::vector<PublishedPort>> ports{};
    std::optional<std::vector<std::string>> confinement{};
    bool passes_sockets = false;  // the transport is a Unix socket that the guest itself holds
  };

  // The state of the guest's machine after the stream was lost.
  enum class Outlook : std::uint8_t {
    gone,     // the next call starts it again
    running,  // a new stream is opened at once, since the guest's processes may live
    unknown,  // diagnose() is called again after a pause
  };

  struct Diagnosis {
    std::optional<std::string> reason;
    Outlook outlook = Outlook::gone;
  };

  GuestBackend(const Setup& setup, std::string type, bool auto_start = true);

  // The guest enforces denied paths and has every operation. An override calls this one too.
  void declare_traits(Traits& traits) const override;

  // Starts what is not running yet, and opens a stream. Never runs beside itself or stop().
  virtual Guest connect(const Call& call) = 0;
  // Suspends the guest's machine before the stream closes. Return false to be stopped instead.
  virtual bool freeze(const Call& /*call*/) { return false; }
  // stop_environment calls before_stop(), closes the stream, and then calls stop().
  virtual void before_stop() {}
  virtual void stop(const Call& /*call*/, bool /*remove*/) {}
  // Explains why a stream was lost or would not start. Runs on any thread, and must not throw.
  virtual Diagnosis diagnose() { return {}; }
  // Whether processes go on after this layer has closed.
  [[nodiscard]] virtual bool outlives_host() const { return false; }
  // False if another layer tells the environment's status, so that no event comes twice.
  [[nodiscard]] virtual bool emits_status() const { return true; }
  // Runs just before a caller gets `unavailable`, and so learns of any loss of the guest's machine.
  virtual void accept_loss() {}

  // Offers the calls that the network middleware needs. It runs `isolate` before the first start,
  // after which connect() must leave the guest no other way out. `isolate` throws if it cannot.
  void offer_routing(std::function<void()> isolate);
  // For a backend that makes its container from an image. `make_twin` gives another such backend,
  // whose container has the same image and workspace path, and ends with it.
  void offer_machine(std::function<std::unique_ptr<GuestBackend>(Setup)> make_twin);
  // If so, connect() must set the configuration's image and sandbox.
  [[nodiscard]] bool covers_machine() const { return covers_machine_; }
  // Turns a client's options into settings. By default it refuses them all.
  virtual wire::ResolveOptions::Result resolve(const wire::ResolveOptions& request,
                                               const Call& call);

  std::shared_ptr<Connection> connected(const Call& call);
  [[nodiscard]] EnvironmentState state() const;
  [[nodiscard]] bool is_stopped() const;
  // Ends a guest that would outlive its stream, and all of its processes.
  void end_guest();
  // Calls stop() with `remove` set, and then starts the environment again.
  void restart(const Call& call);

 private:
  std::shared_ptr<Connection> open_connection(const Call& call);
  void on_loss(int connection_number, std::string& reason);
  std::unique_lock<std::timed_mutex> lock_lifecycle(const Call& call);
  void disconnect(const std::string& reason);
  void set_status(Status status, std::optional<std::string> message = {});
  bool try_reconnecting(int cancel_fd);

  std::shared_ptr<Connection> current_connection() const;
  std::shared_ptr<Connection> await_connection(const Call& call);
  void carry(const wire::CarryConnection& request, const Call& call);

  EnvironmentState report_status(const Call& call);
  EnvironmentState start_environment(const Call& call);
  EnvironmentState stop_environment(const StopEnvironment& request, const Call& call);

  std::timed_mutex lifecycle_mutex_;
  mutable std::mutex mutex_;
  EnvironmentState state_;
  bool stopped_;
  std::atomic<int> connection_number_{0};
  std::atomic<bool> expects_loss_{false};
  std::shared_ptr<Connection> connection_;
  std::optional<wire::RouteNetwork> routes_;  // under the lifecycle mutex
  std::atomic<bool> passes_sockets_{false};
  std::atomic<bool> covers_machine_{false};
  bool is_twin_ = false;
  std::optional<ImageTwin> twin_;
  std::weak_ptr<Flag> on_connected_;
  PortForwarder forwarder_{[this](const Call& call) { connected(call)->call(call); }};
  Reconnector reconnector_{[this](int cancel_fd) { return try_reconnecting(cancel_fd); }};
};

}  // namespace envhost::link
