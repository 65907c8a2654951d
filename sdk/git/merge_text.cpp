#include "git/merge_text.hpp"

#include <vector>

#include "git/libgit2.hpp"

namespace envhost {

std::optional<std::string> merge_text(std::string_view base, std::string_view ours,
                                      std::string_view theirs) {
  std::vector<git_merge_file_input> inputs;
  for (const std::string_view text : {base, ours, theirs}) {
    if (text.find('\0') != std::string_view::npos) {
      return {};
    }
    inputs.push_back(
        {.version = GIT_MERGE_FILE_INPUT_VERSION, .ptr = text.data(), .size = text.size()});
  }
  git_merge_file_result result{};
  check_git(LIBGIT2(git_merge_file)(&result, &inputs[0], &inputs[1], &inputs[2], nullptr),
            "cannot merge a file");
  const GitOwner<git_merge_file_result> owner{&result, LIBGIT2(git_merge_file_result_free)};
  if (result.automergeable == 0) {
    return {};
  }
  return result.len > 0 ? std::string{result.ptr, result.len} : "";
}

}  // namespace envhost
