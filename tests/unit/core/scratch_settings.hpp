// A settings file in a folder of its own, beside the test plugins.
#pragma once

#include <boost/test/unit_test.hpp>
#include <cstdlib>
#include <fstream>

#include "host/core/environment.hpp"
#include "tests/conformance/fixture/machine.hpp"
#include "text/random_id.hpp"

namespace envhost::host {

namespace fs = std::filesystem;

inline fs::path test_library_dir() {
  return fs::path{test::program_dir()}.parent_path() / "test-lib";
}

// The text of a failure, as "code: message".
template <class Action>
std::string failure_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return std::string{name_of(error.code())} + ": " + error.what();
  }
  return "no failure";
}

inline boost::test_tools::predicate_result has(const std::string& text, std::string_view part) {
  boost::test_tools::predicate_result result{text.find(part) != std::string::npos};
  result.message() << text;
  return result;
}

// NOLINTBEGIN(concurrency-mt-unsafe): variables are set before any thread starts
struct ScratchSettings {
  ScratchSettings() {
    fs::create_directories(folder);
    ::setenv("HOME", (folder / "home").c_str(), 1);
    for (const char* name : {"ENVHOST_CONFIG", "ENVHOST_PLUGIN_PATH", "XDG_CONFIG_HOME"}) {
      ::unsetenv(name);
    }
  }
  ScratchSettings(const ScratchSettings&) = delete;
  ScratchSettings& operator=(const ScratchSettings&) = delete;
  ~ScratchSettings() { fs::remove_all(folder); }

  static void set(const char* name, const std::string& value) { ::setenv(name, value.c_str(), 1); }

  [[nodiscard]] fs::path write(const fs::path& name, std::string_view text) const {
    fs::create_directories((folder / name).parent_path());
    std::ofstream{folder / name} << text;
    return folder / name;
  }

  Pipeline load(std::string_view toml) {
    choice.settings_file = write("envhost.toml", toml);
    return load_pipeline(choice);
  }

  std::string mistake(std::string_view toml) {
    return failure_of([&] { load(toml); });
  }

  fs::path folder = fs::canonical(fs::temp_directory_path()) / ("envhost-core-" + random_id());
  PipelineChoice choice{.installation = {test_library_dir(), folder / "state"}};
};
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace envhost::host
