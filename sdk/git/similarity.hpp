// How alike two files are, by the measure with which libgit2 finds renamed files.
#pragma once

#include <git2/sys/hashsig.h>

#include <algorithm>
#include <bit>

#include "git/libgit2.hpp"

namespace envhost {

class Signature {
 public:
  explicit Signature(std::string_view content) : is_small_{std::ranges::count(content, '\n') < 4} {
    // The bits of this enumeration are flags.
    const auto options = std::bit_cast<git_hashsig_option_t>(GIT_HASHSIG_SMART_WHITESPACE |
                                                             GIT_HASHSIG_ALLOW_SMALL_FILES);
    git_hashsig* made = nullptr;
    check_git(LIBGIT2(git_hashsig_create)(&made, content.data(), content.size(), options),
              "cannot compare files");
    hashes_.reset(made);
  }

  // The percentage of their lines that the files share.
  [[nodiscard]] int similarity_to(const Signature& other) const {
    return LIBGIT2(git_hashsig_compare)(hashes_.get(), other.hashes_.get());
  }

  // Two files of so few lines can share most of them by chance, such as `{` and `}`.
  [[nodiscard]] bool is_small() const { return is_small_; }

 private:
  bool is_small_;
  GitOwner<git_hashsig> hashes_{nullptr, LIBGIT2(git_hashsig_free)};
};

}  // namespace envhost
