#include "support/machine.hpp"

#include <cstdlib>
#include <envhost/error.hpp>
#include <filesystem>

namespace envhost::test {
namespace {

namespace fs = std::filesystem;

fs::path build_dir() {
  const fs::path program = fs::read_symlink("/proc/self/exe");
  for (fs::path dir = program.parent_path(); dir.has_relative_path(); dir = dir.parent_path()) {
    if (fs::exists(dir / "CMakeCache.txt")) {
      return dir;
    }
  }
  throw Error{Code::not_found, program.string() + " runs only from within its build folder"};
}

std::string variable_or(const char* name, const std::string& usual) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : usual;
}

}  // namespace

std::string program_dir() { return build_dir() / "bin"; }
std::string guest_dir() { return build_dir() / "lib/envhost"; }

std::string workspaces_on_disk() {
  return variable_or("ENVHOST_TEST_ON_DISK", fs::temp_directory_path());
}
std::string workspaces_in_memory() { return variable_or("ENVHOST_TEST_IN_MEMORY", "/dev/shm"); }

TemporaryFolder::TemporaryFolder(const std::string& parent)
    : path_{fs::canonical(parent.empty() ? fs::temp_directory_path() : fs::path{parent}) /
            "envhost-test-XXXXXX"} {
  if (::mkdtemp(path_.data()) == nullptr) {
    throw system_failure("cannot make " + in_quotes(path_));
  }
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace envhost::test
