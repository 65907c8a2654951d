// One run of the suite against a pipeline. No plugin is ever loaded into the calling process.
#pragma once

#include "tests/conformance/fixture/machine.hpp"
#include "tests/conformance/fixture/subject.hpp"
#include "tests/conformance/isolation.hpp"

namespace envhost::conformance {

class Trial {
 public:
  Trial(host::PipelineChoice choice, std::chrono::seconds patience);
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  // Removes what tests that broke off have left on the backend's machine.
  ~Trial();

  // Comes first. Throws Error if no test could run.
  void check_start();
  Outcome run(const std::string& test);

 private:
  Outcome in_child(const std::function<std::string()>& work, std::chrono::seconds patience);
  [[nodiscard]] std::string far_root() const;

  host::PipelineChoice choice_;
  std::chrono::seconds patience_;
  test::TemporaryFolder folder_{test::workspaces_on_disk()};
  test::Placement placement_ = test::Placement::opened;
  bool has_far_scratch_ = false;
};

}  // namespace envhost::conformance
