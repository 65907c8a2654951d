// A folder that confined commands can change. The host follows no link in it, and opens no pipe.
#pragma once

#include <envhost/fd.hpp>
#include <filesystem>

namespace envhost::host::agents {

// Paths start at the folder.
class PrivateFolder {
 public:
  explicit PrivateFolder(std::filesystem::path path);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  // Closed unless that is an ordinary file.
  [[nodiscard]] Fd open(const std::filesystem::path& file, int flags = O_RDONLY) const;
  // Empty for all but an ordinary file of at most `most` bytes.
  [[nodiscard]] std::string read(const std::filesystem::path& file, std::size_t most) const;

  // These put something new in the place of whatever has that name.
  [[nodiscard]] Fd create(const std::filesystem::path& file) const;
  void write(const std::filesystem::path& file, std::string_view bytes) const;
  void link(const std::filesystem::path& name, const std::filesystem::path& target) const;
  void remove(const std::filesystem::path& name) const;
  // Keeps a folder that is there already.
  void make_folder(const std::filesystem::path& folder) const { std::ignore = enter(folder, true); }

 private:
  [[nodiscard]] Fd enter(const std::filesystem::path& folder, bool makes) const;

  std::filesystem::path path_;
};

}  // namespace envhost::host::agents
