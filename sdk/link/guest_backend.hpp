// A backend whose operations are answered by the guest. It provides a stream to one, and inherits
// every operation, the status events and reconnection.
#pragma once

#include <envhost/operations/environment.hpp>
#include <envhost/plugin.hpp>
#include <mutex>

#include "link/connection.hpp"
#include "wire/configure.hpp"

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

class GuestBackend : public Backend {
 public:
  Result call(Call& call) override;
  void close(Closing how) override;

 protected:
  struct Guest {
    std::unique_ptr<Transport> transport;
    wire::Configure configuration;
  };

  GuestBackend(const Setup& setup, std::string type, bool auto_start = true);

  // Starts whatever is not running yet. Never called twice at once, nor beside stop().
  virtual Guest connect(const Call& call) = 0;
  // Runs after the stream has closed.
  virtual void stop(const Call& /*call*/, bool /*remove*/) {}
  // Whether processes go on after this layer has closed.
  [[nodiscard]] virtual bool outlives_host() const { return false; }

 private:
  std::shared_ptr<Connection> connected(const Call& call);
  std::shared_ptr<Connection> open_connection(const Call& call);
  std::unique_lock<std::timed_mutex> lock_lifecycle(const Call& call);
  void disconnect(const std::string& reason);
  void set_status(Status status, std::optional<std::string> message = {});
  EnvironmentState state() const;

  EnvironmentState report_status(const Call& call);
  EnvironmentState start_environment(const Call& call);
  EnvironmentState stop_environment(const StopEnvironment& request, const Call& call);

  std::timed_mutex lifecycle_mutex_;
  mutable std::mutex mutex_;
  EnvironmentState state_;
  bool stopped_;
  std::shared_ptr<Connection> connection_;
};

}  // namespace envhost::link
