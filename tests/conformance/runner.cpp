#include "tests/conformance/runner.hpp"

#include <envhost/variable.hpp>
#include <fstream>
#include <iostream>

#include "host/core/spelling.hpp"
#include "tests/conformance/fixture/journal.hpp"
#include "tests/conformance/fixture/scratch.hpp"
#include "tests/conformance/fixture/subject.hpp"
#include "tests/conformance/test_cases.hpp"

namespace envhost::conformance {
namespace {

namespace fs = std::filesystem;
using test::Placement;

// Opens an environment and finds out in which folder its commands start.
class Probe {
 public:
  explicit Probe(const test::Subject& subject) {
    const host::Pipeline pipeline = scratch_.pipeline();
    const std::string run = fs::path{subject.remote_root}.filename();
    if (pipeline.workspace_is_folder) {
      std::ofstream{fs::path{pipeline.workspace} / run}.flush();
    }
    test::note(test::Note::step, "opening the pipeline");
    environment_ = scratch_.open(pipeline, "default");
    test::note(test::Note::step, "the backend's first execute_command");
    const std::string seen = test::run_on_backend(
        *environment_, R"sh(echo "at $(stat -c %d:%i .) $(pwd -P)"; ls -A | head -n 2)sh");
    if (!seen.starts_with("at ")) {
      throw Error{Code::internal, "execute_command with \"echo at ...\" gave the stdout " +
                                      in_quotes(seen) + "; it must run the command in a shell"};
    }
    place = seen.substr(0, seen.find('\n'));
    is_empty = seen.size() <= place.size() + 1;
    // The run's name is in the path of each scratch folder, and on the file put there above.
    is_scratch = seen.find(run) != std::string::npos;
  }

  std::string place;
  bool is_empty = false;
  bool is_scratch = false;

 private:
  test::Scratch scratch_;
  std::unique_ptr<host::Environment> environment_;
};

bool starts_in_scratch(const test::Subject& subject) {
  const Probe first{subject};
  // A backend may also give each environment a new folder by itself.
  return first.is_scratch || (first.is_empty && Probe{subject}.place != first.place);
}

// Some backends need their workspace to be there already.
bool starts_once_prepared(test::Subject& subject) {
  if (!subject.has_remote_scratch() || test::abandonment().raised()) {
    return false;
  }
  subject.placement = Placement::prepared;
  try {
    return Probe{subject}.is_scratch;
  } catch (const Error&) {
    return false;
  }
}

// Sets the subject's placement, without writing where its commands start. Throws Error.
void detect_placement(test::Subject& subject) {
  subject.refuse_shared_environment();
  try {
    if (starts_in_scratch(subject)) {
      return;
    }
  } catch (const Error&) {
    if (starts_once_prepared(subject)) {
      return;
    }
    throw;
  }
  subject.placement = Placement::entered;
  const Probe entered{subject};
}

// The start and the clean-up get at least this long, however short each test's timeout is.
constexpr std::chrono::seconds min_setup_timeout{30};

void set_variable(const char* name, const std::string& value) {
  ::setenv(name, value.c_str(), 1);  // NOLINT(concurrency-mt-unsafe): nothing is open yet
}

}  // namespace

Runner::Runner(host::PipelineChoice choice, std::chrono::seconds timeout)
    : choice_{std::move(choice)}, timeout_{timeout} {}

Runner::~Runner() {
  if (!has_remote_scratch_) {
    return;
  }
  const auto clean_up = [this] {
    test::remove_remote_folder(*test::Scratch{}.open_backend(), remote_root());
    return "";
  };
  std::string problem;
  try {
    problem = host::joined(in_child(clean_up, std::max(timeout_, min_setup_timeout)).reasons);
  } catch (...) {
    problem = current_error().what();
  }
  if (!problem.empty()) {
    std::cerr << "envhost: " << remote_root()
              << " may be left on the backend's machine: " << problem << '\n';
  }
}

std::string Runner::remote_root() const { return "/tmp" / fs::path{folder_.path()}.filename(); }

void Runner::check_start() {
  const auto probe = [] {
    const auto found = [] {
      return std::to_string(static_cast<int>(test::subject().placement)) +
             (test::subject().has_remote_scratch() ? " far" : "");
    };
    try {
      detect_placement(test::subject());
    } catch (const Error& error) {
      test::note(test::Note::failure, error.what());
      // Only a backend that has run a command can have made a folder.
      return test::subject().placement == Placement::entered ? found() : "";
    }
    return found();
  };
  const Outcome outcome = in_child(probe, std::max(timeout_, min_setup_timeout));
  if (!outcome.result.empty()) {
    placement_ = static_cast<Placement>(std::stoi(outcome.result));
    has_remote_scratch_ = outcome.result.ends_with("far");
  }
  if (outcome.verdict != Verdict::passed) {
    throw Error{Code::unavailable,
                "no test ran, since the pipeline cannot start: " + outcome.reasons.front()};
  }
}

Outcome Runner::run(const std::string& test) {
  const auto work = [&] {
    run_test(test);
    return "";
  };
  return in_child(work, timeout_);
}

Outcome Runner::in_child(const std::function<std::string()>& work, std::chrono::seconds timeout) {
  // The parent owns these folders, so that they are removed however the child ends.
  const test::TemporaryFolder on_disk{folder_.path()};
  const test::TemporaryFolder start{folder_.path()};
  const std::string memory = test::workspaces_in_memory();
  const test::TemporaryFolder in_memory{::access(memory.c_str(), W_OK) == 0 ? memory
                                                                            : folder_.path()};
  const auto set_up_and_work = [&] {
    test::load_subject(choice_);
    test::subject().placement = placement_;
    test::subject().state_parent = on_disk.path();
    test::subject().remote_root = remote_root();
    // A container that is already there sees only the folders that it was given.
    const bool sees_memory =
        test::subject().pipeline.binding != Binding::place || variable("ENVHOST_TEST_IN_MEMORY");
    set_variable("ENVHOST_TEST_ON_DISK", on_disk.path());
    set_variable("ENVHOST_TEST_IN_MEMORY", (sees_memory ? in_memory : on_disk).path());
    // Without this, a plugin that ignores its workspace would change the user's current directory.
    fs::current_path(start.path());
    set_variable("PWD", start.path());
    return work();
  };
  return run_isolated(set_up_and_work, timeout);
}

}  // namespace envhost::conformance
