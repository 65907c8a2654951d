// The fixture for suites that are written against a pipeline: an open environment with a fresh
// workspace and state folder, reached through operations alone.
#pragma once

#include <functional>
#include <memory>

#include "support/machine.hpp"
#include "support/reply.hpp"

namespace envhost::host {
class Environment;
}

namespace envhost::test {

// A call's byte source and sink. Either may throw, and both may run on any thread.
struct Streams {
  std::function<std::string()> input{};  // the next piece; empty at the end
  std::function<void(std::string_view)> output{};
  std::function<void(std::string_view)> errors{};
};

std::function<std::string()> from(std::string bytes);
std::function<void(std::string_view)> into(std::string& bytes);
std::string random_bytes(std::size_t size);  // seeded

// Throws, naming what it waited for, if that has not come about after a generous while.
void wait_until(std::string_view what, const std::function<bool()>& condition);

// A call on a thread of its own. Leaving scope cancels it.
class PendingCall {
 public:
  struct State;
  explicit PendingCall(std::unique_ptr<State> state);
  PendingCall(PendingCall&& other) noexcept;
  ~PendingCall();

  void cancel();
  Reply finish();

 private:
  std::unique_ptr<State> state_;
};

struct TestOptions {
  std::string settings_file{};  // by default ENVHOST_TEST_SETTINGS
  std::string workspace_parent = workspaces_on_disk();
  std::string session = "default";
  json::object checkpoint{};  // added to the file's [checkpoint] table
};

// A call that hangs is cancelled after a generous while, so it fails one test and not the run.
class TestEnvironment {
 public:
  explicit TestEnvironment(const TestOptions& options = {});
  // A second host on the same workspace and state folder.
  TestEnvironment(const TestEnvironment& first, const TestOptions& options);
  ~TestEnvironment();

  // Closes the environment, and opens a new one on the same workspace and state folder.
  void reopen(const TestOptions& options = {});
  // As given to the backend. Tests reach its files through operations.
  [[nodiscard]] std::string workspace_setting() const { return workspace_->path() + "/workspace"; }

  Reply attempt(std::string_view operation, json::object arguments = {},
                const Streams& streams = {});
  // Like attempt, but a failure throws.
  Reply call(std::string_view operation, json::object arguments = {}, const Streams& streams = {});
  PendingCall begin(std::string_view operation, json::object arguments, Streams streams = {});

  // Shell text must suit both busybox sh and bash, as root or not.
  Reply run(std::string_view command, json::object arguments = {}, const Streams& streams = {});
  // Returns stdout, and throws unless the command succeeds.
  std::string sh(std::string_view command);
  // Returns the processId.
  std::string start(std::string_view command, json::object arguments = {});
  // Returns all of stdout so far.
  std::string wait_for_output(std::string_view process, std::string_view text);
  // Returns its process_output.
  Reply wait_for_exit(std::string_view process);
  Reply wait_for_event(std::string_view type, std::string_view key, std::string_view value);

  // Exact bytes, as streams.
  void write(std::string_view path, std::string bytes);
  std::string read(std::string_view path);
  bool exists(std::string_view path);
  std::string working_directory();

  // A long sleep command unlike any other, so that its processes can be counted.
  static std::string unique_sleep();
  int count_running(std::string_view sleep);
  void wait_for_running(std::string_view sleep, int count);

 private:
  std::shared_ptr<TemporaryFolder> workspace_;
  std::shared_ptr<TemporaryFolder> state_;
  std::unique_ptr<host::Environment> environment_;
};

}  // namespace envhost::test
