#include "store/layout.hpp"

#include <sys/stat.h>

#include <boost/algorithm/string/replace.hpp>

namespace envhost::checkpoint {
namespace {

constexpr const char* format_file = "envhost-format";
constexpr const char* workspace_file = "envhost-workspace";
constexpr const char* lock_file = "envhost-lock";

// False if the store has not been completed yet.
bool check_format(const fs::path& store) {
  const std::optional<std::string> text = read_file(store / format_file);
  if (text && *text != std::to_string(format_version) + '\n') {
    throw Error{Code::unsupported,
                "the checkpoint store " + in_quotes(store.native()) + " has format " +
                    in_quotes(text->substr(0, text->find('\n'))) +
                    ", and this envhost reads only " + std::to_string(format_version) +
                    "; use a newer envhost, or set another [checkpoint] store"};
  }
  return text.has_value();
}

}  // namespace

Fd open_lock_file(const fs::path& store) {
  std::error_code problem;
  fs::create_directories(store, problem);
  if (problem) {
    throw system_failure("cannot make the checkpoint store " + in_quotes(store.native()),
                         problem.value());
  }
  // The lock file is made first, so a store that another host has just begun has it.
  if (!check_format(store) && !fs::is_empty(store) && !fs::exists(store / lock_file)) {
    throw Error{Code::invalid_argument, in_quotes(store.native()) +
                                            " holds other files; set [checkpoint] store to a new " +
                                            "or empty folder"};
  }
  ::chmod(store.c_str(), S_IRWXU);
  return open_file(store / lock_file, O_RDWR | O_CREAT);
}

void complete_layout(const fs::path& store, const std::string& workspace) {
  const bool is_complete = check_format(store);
  for (const char* folder : {"tmp", "objects/pack", "refs/heads"}) {
    fs::create_directories(store / folder);
  }
  // Another host has held the lock, and may have died in the middle of any file.
  for (const fs::directory_entry& leftover : fs::directory_iterator{store / "tmp"}) {
    fs::remove_all(leftover);
  }
  if (!is_complete) {
    replace_file(store, "HEAD", "ref: " + branch_of("default").native() + '\n');
    replace_file(store, "config", "[core]\n\trepositoryformatversion = 0\n\tbare = true\n");
    replace_file(store, "envhost-log", "");
    sync_folder(store / "objects");
    replace_file(store, format_file, std::to_string(format_version) + '\n');
    sync_folder(store.parent_path());
  }
  const std::optional<std::string> owner = read_file(store / workspace_file);
  if (!owner) {
    replace_file(store, workspace_file, workspace + '\n');
  } else if (*owner != workspace + '\n') {
    // An undo would put that workspace's files in place of this one's.
    throw Error{Code::invalid_argument,
                "the checkpoint store " + in_quotes(store.native()) + " belongs to the workspace " +
                    in_quotes(owner->substr(0, owner->size() - 1)) +
                    "; set another [checkpoint] store or, if the workspace has moved, delete the "
                    "file envhost-workspace in the store"};
  }
}

fs::path branch_of(const std::string& session) {
  // Git refuses ".." and ".lock" in a branch's name.
  return "refs/heads/" + boost::replace_all_copy(session, ".", "%2E");
}

void set_branch(const fs::path& store, const std::string& session, const ObjectId& commit) {
  const std::string line = commit.hex() + '\n';
  if (const Fd file{::open((store / branch_of(session)).c_str(), O_WRONLY | O_CLOEXEC)}) {
    write_all(file.get(), line, "cannot write to the checkpoint store");
  } else {
    fs::create_directories(store / "refs/heads");
    replace_file(store, branch_of(session), line);
  }
}

}  // namespace envhost::checkpoint
