// One run of the suite against a pipeline. No plugin is ever loaded into the calling process.
//
// Tests change and delete files, so they must never work in the user's own folders. Before any
// test, the runner probes where the backend's commands start, and picks the Placement that gets
// them into a scratch folder. Each test then runs in a child process, with folders that the runner
// removes.
#pragma once

#include "tests/conformance/fixture/machine.hpp"
#include "tests/conformance/fixture/subject.hpp"
#include "tests/conformance/isolation.hpp"

namespace envhost::conformance {

class Runner {
 public:
  Runner(host::PipelineChoice choice, std::chrono::seconds timeout);
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  // Removes what aborted tests have left on the backend's machine.
  ~Runner();

  // Call this before run(). Throws Error if the pipeline cannot start.
  void check_start();
  Outcome run(const std::string& test);

 private:
  Outcome in_child(const std::function<std::string()>& work, std::chrono::seconds timeout);
  [[nodiscard]] std::string remote_root() const;

  host::PipelineChoice choice_;
  std::chrono::seconds timeout_;
  test::TemporaryFolder folder_{test::workspaces_on_disk()};
  test::Placement placement_ = test::Placement::opened;
  bool has_remote_scratch_ = false;
};

}  // namespace envhost::conformance
