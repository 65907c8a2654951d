// New contents for a file, written beside it and put in its place only when complete.
//
// An upload that breaks must leave the old file as it was. The contents therefore go to a nameless
// file (O_TMPFILE), or to a temporary name where the file system has no such files, and a rename
// puts them in place. A rename is not always right or possible: the old file may have other hard
// links, have an owner that cannot be copied, be a mount point, or lie in a read-only folder. The
// complete contents are then copied into the old file.
#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "guest/files/attributes.hpp"
#include "guest/files/regular_file.hpp"
#include "lib/trees/directory.hpp"

namespace envhost::guest {

// A random name for an entry that will be renamed or deleted.
std::string temporary_name();
bool is_temporary_name(std::string_view name);
// Whether this is the temporary name of new contents for a file that exists.
bool is_replacement_name(std::string_view name);

// Atomically puts a link under `name`. `make_link` makes the link under the name that it is given,
// and returns as a system call does.
void replace_with_link(int parent, const std::string& name, const std::string& shown,
                       const std::function<int(const char*)>& make_link);

// Held from reading a file to replacing it, so that no call undoes another's change, whichever
// guest serves it. It locks the files' folders, since the files themselves are about to be
// replaced.
class ChangeLock {
 public:
  explicit ChangeLock(const std::vector<int>& folders);
  ChangeLock(const ChangeLock&) = delete;
  ChangeLock& operator=(const ChangeLock&) = delete;
  ~ChangeLock();

 private:
  std::unique_lock<std::mutex> among_threads_;
  std::map<FileIdentity, Fd> folders_;  // locked in this order, so that no two guests deadlock
};

class StagedFile {
 public:
  // The staged file has `mode`, less the umask. `parent` is borrowed.
  StagedFile(int parent, std::string name, std::string shown, mode_t mode = 0666);
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  [[nodiscard]] int fd() const { return file_.get(); }
  void write(std::string_view bytes);
  // The file gets these user attributes, and keeps none of the old file's.
  void set_attributes(const StringMap& attributes);

  // Takes the mode, owner and attributes of another file. False if it cannot take all of them.
  bool copy_metadata(const RegularFile& old);

  // Puts the file under its name, replacing any file or link there.
  void commit() { commit(parent_, name_); }
  // Puts the file under another name on the same file system.
  void commit(int parent, const std::string& name);
  // Like commit(), but throws already_exists if the name is taken.
  void commit_new();
  // Keeps the mode, owner, attributes and hard links of `old`, which must be open at offset 0.
  void replace(const RegularFile& old);
  // The old file must be open with O_APPEND.
  void append_to(const RegularFile& old);

 private:
  bool link_as(const std::string& name);
  void link_temporarily(std::string temporary);
  void copy_into(const RegularFile& old, off_t offset);
  [[nodiscard]] Error failure() const;

  int parent_;
  std::string name_;
  std::string shown_;
  Fd file_;
  std::string temporary_name_;  // empty while the file has no name
  int folder_errno_ = 0;        // why the file could not be made in the folder
  off_t size_ = 0;
  std::optional<StringMap> attributes_;
};

}  // namespace envhost::guest
