#include "tests/conformance/trial.hpp"

#include <envhost/variable.hpp>
#include <iostream>

#include "host/core/spelling.hpp"
#include "tests/conformance/catalogue.hpp"
#include "tests/conformance/fixture/journal.hpp"
#include "tests/conformance/fixture/scratch.hpp"
#include "tests/conformance/survey.hpp"

namespace envhost::conformance {
namespace {

namespace fs = std::filesystem;
using test::Placement;
using test::subject;

// For the start and the clean-up, however short a time each test is given.
constexpr std::chrono::seconds least_patience{30};

void set_variable(const char* name, const std::string& value) {
  ::setenv(name, value.c_str(), 1);  // NOLINT(concurrency-mt-unsafe): nothing is open yet
}

}  // namespace

Trial::Trial(host::PipelineChoice choice, std::chrono::seconds patience)
    : choice_{std::move(choice)}, patience_{patience} {}

Trial::~Trial() {
  if (!has_far_scratch_) {
    return;
  }
  const auto sweep = [this] {
    test::remove_far_folder(*test::Scratch{}.open_in_place(), far_root());
    return "";
  };
  std::string problem;
  try {
    problem = host::joined(in_child(sweep, std::max(patience_, least_patience)).reasons);
  } catch (...) {
    problem = current_error().what();
  }
  if (!problem.empty()) {
    std::cerr << "envhost: " << far_root() << " may be left on the backend's machine: " << problem
              << '\n';
  }
}

std::string Trial::far_root() const { return "/tmp" / fs::path{folder_.path()}.filename(); }

void Trial::check_start() {
  const auto look = [] {
    const auto found = [] {
      return std::to_string(static_cast<int>(subject().placement)) +
             (subject().has_far_scratch() ? " far" : "");
    };
    try {
      survey(subject());
    } catch (const Error& error) {
      test::note(test::Note::failure, error.what());
      // Only a backend that has run a command can have made a folder.
      return subject().placement == Placement::entered ? found() : "";
    }
    return found();
  };
  const Outcome outcome = in_child(look, std::max(patience_, least_patience));
  if (!outcome.result.empty()) {
    placement_ = static_cast<Placement>(std::stoi(outcome.result));
    has_far_scratch_ = outcome.result.ends_with("far");
  }
  if (outcome.verdict != Verdict::passed) {
    throw Error{Code::unavailable,
                "no test ran, since the pipeline cannot start: " + outcome.reasons.front()};
  }
}

Outcome Trial::run(const std::string& test) {
  const auto work = [&] {
    run_test(test);
    return "";
  };
  return in_child(work, patience_);
}

Outcome Trial::in_child(const std::function<std::string()>& work, std::chrono::seconds patience) {
  // These belong to this process, so they go however the child ends.
  const test::TemporaryFolder on_disk{folder_.path()};
  const test::TemporaryFolder start{folder_.path()};
  const std::string memory = test::workspaces_in_memory();
  const test::TemporaryFolder in_memory{::access(memory.c_str(), W_OK) == 0 ? memory
                                                                            : folder_.path()};
  const auto set_up_and_work = [&] {
    test::load_subject(choice_);
    subject().placement = placement_;
    subject().state_parent = on_disk.path();
    subject().far_root = far_root();
    // A container that is already there sees only the folders that it was given.
    const bool sees_memory =
        subject().pipeline.binding != Binding::place || variable("ENVHOST_TEST_IN_MEMORY");
    set_variable("ENVHOST_TEST_ON_DISK", on_disk.path());
    set_variable("ENVHOST_TEST_IN_MEMORY", (sees_memory ? in_memory : on_disk).path());
    // A plugin that forgets its workspace would otherwise work, and delete, where the user stands.
    fs::current_path(start.path());
    set_variable("PWD", start.path());
    return work();
  };
  return run_isolated(set_up_and_work, patience);
}

}  // namespace envhost::conformance
