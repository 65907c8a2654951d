// New contents for a file, written beside it and put in its place only when complete.
#pragma once

#include <functional>
#include <mutex>

#include "guest/files/attributes.hpp"
#include "guest/files/regular_file.hpp"

namespace envhost::guest {

// A name for something on its way to another.
std::string temporary_name();
bool is_temporary_name(std::string_view name);
// Whether it is that of new contents for a file that exists.
bool is_replacement_name(std::string_view name);

// Puts a link under `name` in one step. `make_link` makes it under the name that it is given, and
// returns as a system call does.
void replace_with_link(int parent, const std::string& name, const std::string& shown,
                       const std::function<int(const char*)>& make_link);

// Held from reading a file to replacing it, so that no change is lost to another call's.
std::unique_lock<std::mutex> lock_file_changes();

class StagedFile {
 public:
  // Nobody but `mode`, less the umask, can read it meanwhile. The folder is borrowed.
  StagedFile(int parent, std::string name, std::string shown, mode_t mode = 0666);
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  [[nodiscard]] int fd() const { return file_.get(); }
  void write(std::string_view bytes);
  // The file gets these user attributes, and keeps none of the old file's.
  void set_attributes(const StringMap& attributes);

  // Takes the name from whatever has it, link or file.
  void take_name() { take_name(parent_, name_); }
  // Another one, on the same file system.
  void take_name(int parent, const std::string& name);
  // Throws already_exists instead.
  void take_free_name();
  // Keeps the mode, owner, attributes and other names of the old file, open at its start.
  void replace(const RegularFile& old);
  // The old file must be open with O_APPEND.
  void append_to(const RegularFile& old);

 private:
  bool link_as(const std::string& name);
  void link_temporarily(std::string temporary);
  bool resemble(const RegularFile& old);
  void copy_into(const RegularFile& old, off_t offset);
  [[nodiscard]] Error failure() const;

  int parent_;
  std::string name_;
  std::string shown_;
  Fd file_;
  std::string temporary_name_;  // empty while it has no name at all
  int folder_refusal_ = 0;      // why it could not be made in the folder
  off_t size_ = 0;
  std::optional<StringMap> attributes_;
};

}  // namespace envhost::guest
