// Git's index, which any command may write, and which scans and searches read.
#include "paths/git_index.hpp"

#include "harness.hpp"

namespace envhost::fuzz {

void test(std::string_view input) {
  for (const std::size_t id_size : paths::git_id_sizes) {
    const char* covered = input.data();
    std::size_t path_bytes = 0;
    const auto rest =
        paths::read_git_index(input, id_size, [&](std::string_view path, std::string_view entry) {
          require(entry.data() >= covered && entry.size() > paths::git_stat_size + id_size,
                  "entries follow each other, and each has its stat data and its id");
          require(path.find('\0') == std::string_view::npos, "a path has no zero byte");
          covered = entry.data() + entry.size();
          path_bytes += path.size();
        });
    require(path_bytes <= 16 * input.size(), "a small index spells out few bytes");
    require(!rest || (rest->data() >= covered && rest->size() >= id_size),
            "a checksum follows the entries");
  }
}

}  // namespace envhost::fuzz
