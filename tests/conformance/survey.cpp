#include "tests/conformance/survey.hpp"

#include <fstream>

#include "tests/conformance/fixture/journal.hpp"
#include "tests/conformance/fixture/scratch.hpp"

namespace envhost::conformance {
namespace {

namespace fs = std::filesystem;
using test::Placement;

// An environment, and the folder where its commands start.
class Visit {
 public:
  explicit Visit(const test::Subject& subject) {
    const host::Pipeline pipeline = scratch_.pipeline();
    const std::string run = fs::path{subject.far_root}.filename();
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
  const Visit first{subject};
  // A backend may also give each environment a new folder by itself.
  return first.is_scratch || (first.is_empty && Visit{subject}.place != first.place);
}

// Some backends need their workspace to be there already.
bool starts_once_prepared(test::Subject& subject) {
  if (!subject.has_far_scratch() || test::abandonment().raised()) {
    return false;
  }
  subject.placement = Placement::prepared;
  try {
    return Visit{subject}.is_scratch;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

void survey(test::Subject& subject) {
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
  const Visit entered{subject};
}

}  // namespace envhost::conformance
