// How alike two files are, by the measure with which libgit2 finds renamed files.
#pragma once

#include <git2/sys/hashsig.h>

#include "git/libgit2.hpp"

namespace envhost {

class Signature {
 public:
  explicit Signature(std::string_view content) {
    git_hashsig* made = nullptr;
    check_git(LIBGIT2(git_hashsig_create)(&made, content.data(), content.size(),
                                          GIT_HASHSIG_ALLOW_SMALL_FILES),
              "cannot compare files");
    hashes_.reset(made);
  }

  // The percentage of their lines that the files share.
  [[nodiscard]] int similarity_to(const Signature& other) const {
    return LIBGIT2(git_hashsig_compare)(hashes_.get(), other.hashes_.get());
  }

 private:
  GitOwner<git_hashsig> hashes_{nullptr, LIBGIT2(git_hashsig_free)};
};

}  // namespace envhost
