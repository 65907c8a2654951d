#include "source_tree.hpp"

#include <envhost/fd.hpp>
#include <fstream>
#include <sstream>

#include "benchmark.hpp"
#include "tests/conformance/fixture/machine.hpp"

namespace envhost::bench {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t changing_size = 72'000;
constexpr std::size_t short_size = 2000;

std::vector<fs::path> system_headers() {
  std::vector<fs::path> headers;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator{"/usr/include"}) {
    if (!entry.is_symlink() && entry.is_regular_file()) {
      headers.push_back(entry.path());
    }
  }
  expect(!headers.empty(), "listing /usr/include");
  std::ranges::sort(headers);
  return headers;
}

}  // namespace

fs::path source_tree(std::size_t files, bool short_files) {
  const fs::path trees = fs::path{test::program_dir()}.parent_path() / "bench-trees";
  fs::path tree = trees / (std::to_string(files) + (short_files ? "-short" : ""));
  if (fs::exists(tree)) {
    return tree;
  }
  const std::vector<fs::path> headers = system_headers();
  const fs::path unfinished = trees / "unfinished";
  fs::remove_all(unfinished);
  std::string sample;
  for (std::size_t index = 0; index + 1 < files; ++index) {
    const fs::path& header = headers[index % headers.size()];
    // A line of its own keeps each file from being shared.
    const std::string content =
        content_of(header).substr(0, short_files ? short_size : std::string::npos) + "// " +
        std::to_string(index) + '\n';
    write_file(unfinished / std::to_string(index / headers.size()) /
                   header.lexically_relative("/usr/include"),
               content);
    sample += content.substr(0, changing_size - sample.size());
  }
  write_file(changing_file(unfinished), sample);
  fs::rename(unfinished, tree);
  return tree;
}

fs::path changing_file(const fs::path& tree) { return tree / "0/a/b/c/d/changing.h"; }

void change_one_file(const fs::path& tree) {
  std::string content = content_of(changing_file(tree));
  const std::string line = "// " + std::to_string(Clock::now().time_since_epoch().count()) + '\n';
  write_file(changing_file(tree), content.replace(0, line.size(), line));
}

void warm_cache(const fs::path& tree) {
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator{tree}) {
    std::ignore = entry.is_regular_file() ? content_of(entry) : "";
  }
}

std::string content_of(const fs::path& file) {
  std::ostringstream text;
  text << std::ifstream{file}.rdbuf();
  return std::move(text).str();
}

void write_file(const fs::path& file, const std::string& content) {
  fs::create_directories(file.parent_path());
  expect(!(std::ofstream{file} << content << std::flush).fail(), "writing " + file.native());
}

}  // namespace envhost::bench
