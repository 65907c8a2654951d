// What a backend declares of itself. A server trusts it, and a false claim costs its users' files.
#include <boost/test/unit_test.hpp>
#include <fstream>

#include "tests/conformance/fixture/journal.hpp"
#include "tests/conformance/fixture/scratch.hpp"
#include "tests/conformance/fixture/subject.hpp"
#include "text/random_id.hpp"

namespace envhost::test {

// The backend alone, opened as a server opens it.
struct ServedBackend {
  explicit ServedBackend(host::Pipeline pipeline) : state{subject().state_parent} {
    pipeline.stages.erase(pipeline.stages.begin(), pipeline.stages.end() - 1);
    environment.emplace(pipeline, host::EnvironmentOptions{.lasting_state_dir = state.path()});
  }

  std::string run(const std::string& command) { return run_on_backend(*environment, command); }

  TemporaryFolder state;
  std::optional<host::Environment> environment;
};

BOOST_AUTO_TEST_SUITE(traits)

BOOST_AUTO_TEST_CASE(environments_with_own_files_do_not_see_each_others) {
  const Scratch one_place;
  const Scratch other_place;
  ServedBackend one{one_place.pipeline()};
  if (!one.environment->traits().own_files) {
    skip("it does not declare ownFiles, so a server makes no fork on it");
  }
  // A server changes the workspace setting only where that is a folder of its own machine.
  ServedBackend other{
      (subject().pipeline.workspace_is_folder ? other_place : one_place).pipeline()};
  const std::string file = "envhost-test-" + random_id();
  BOOST_TEST(one.run("touch " + file + " && echo made") == "made\n");
  const std::string in_other = other.run("test -e " + file + " && echo shared || echo apart");
  one.run("rm " + file);
  BOOST_TEST(in_other == "apart\n");
}

BOOST_AUTO_TEST_CASE(isolated_commands_cannot_read_the_hosts_state) {
  const Scratch place;
  const host::Pipeline pipeline = place.pipeline();
  ServedBackend backend{pipeline};
  if (!backend.environment->traits().isolated) {
    skip("it does not declare itself isolated, so a server warns of it");
  }
  if (subject().borrows_machine() || pipeline.binding == Binding::place) {
    skip("what this machine can see is up to its owner");
  }
  const std::string token = pipeline.installation.state_dir / "token";
  std::ofstream{token} << "readable";
  BOOST_TEST(backend.run("cat " + shell_quoted(token) + " || echo hidden") == "hidden\n");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace envhost::test
