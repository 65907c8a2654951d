// /etc/hosts, /etc/hostname and /etc/resolv.conf, which the engine writes for each container and
// mounts into it.
//
// A checkpoint must fit a fork and a replacement too, which have another name and address. It
// therefore holds a portable text, in which a marker line stands for what the engine wrote. The
// first guest saves the engine's texts in /.envhost, where later ones find them.
#pragma once

#include <map>
#include <mutex>
#include <string>

namespace envhost::guest {

// Paths are absolute. Safe from many threads.
class EngineFiles {
 public:
  // Make it before any command runs. If the engine has written the files anew for a restart of the
  // container, this puts the commands' changes back.
  explicit EngineFiles(const std::string& container);

  [[nodiscard]] bool has(std::string_view path) const { return originals_.contains(path); }
  // The portable text of a file that has these bytes now.
  [[nodiscard]] std::string capture(const std::string& path, std::string_view bytes) const;
  // Writes in place, since a mount point cannot be replaced.
  void restore(const std::string& path, std::string_view portable) const;
  // Makes the file what the engine wrote.
  void reset(const std::string& path) const;

 private:
  void adopt(const std::string& path, bool is_same_run);
  void remember(const std::string& path, std::string_view portable) const;
  [[nodiscard]] std::string note_path(const std::string& path, const char* ending) const;

  std::string folder_;
  std::map<std::string, std::string, std::less<>> originals_;
  mutable std::mutex mutex_;
};

}  // namespace envhost::guest
