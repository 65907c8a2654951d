#include "guest/archive/merge.hpp"

#include <dirent.h>
#include <zlib.h>

#include <cstdio>

#include "guest/files/regular_file.hpp"
#include "guest/files/tree_walker.hpp"
#include "guest/operations.hpp"
#include "text/random_id.hpp"

namespace envhost::guest {
namespace {

class Checksum {
 public:
  void add(std::string_view bytes) {
    const auto* data = reinterpret_cast<const Bytef*>(bytes.data());
    crc_ = ::crc32_z(crc_, data, bytes.size());
    adler_ = ::adler32_z(adler_, data, bytes.size());
    size_ += bytes.size();
  }

  [[nodiscard]] std::string text() const {
    return std::to_string(size_) + ':' + std::to_string(crc_) + ':' + std::to_string(adler_);
  }

 private:
  uLong crc_ = 0;
  uLong adler_ = 1;
  std::size_t size_ = 0;
};

std::string folder_signature(mode_t mode) { return "d:" + std::to_string(mode & ACCESSPERMS); }

// Returns an empty string if nothing has that name.
std::string signature_at(int parent, const std::string& name) {
  const std::optional<struct stat> status = stat_at(parent, name);
  if (!status) {
    return {};
  }
  if (S_ISLNK(status->st_mode)) {
    return link_signature(read_link(parent, name).value_or(""));
  }
  if (S_ISREG(status->st_mode)) {
    return file_signature(open_regular(parent, name, O_RDONLY, name).fd.get());
  }
  return S_ISDIR(status->st_mode) ? folder_signature(status->st_mode) : "other";
}

}  // namespace

std::string file_signature(int file) {
  struct stat status{};
  ::fstat(file, &status);
  ::lseek(file, 0, SEEK_SET);
  Checksum checksum;
  std::array<char, 65536> buffer;
  while (const std::size_t count = read_some(file, buffer)) {
    checksum.add({buffer.data(), count});
  }
  return "f:" + std::to_string(status.st_mode & ACCESSPERMS) + ':' + checksum.text();
}

std::string link_signature(std::string_view target) {
  Checksum checksum;
  checksum.add(target);
  return "l:" + checksum.text();
}

wire::DescribeTree::Result answer(const wire::DescribeTree& request, Scope& scope) {
  TreeWalker walker{scope.workspace().find_directory(request.path).fd};
  std::string lines;
  while (const std::optional<TreeWalker::Entry> entry = walker.next()) {
    lines += signature_at(entry->parent->get(), entry->name) + ' ' + entry->path + '\0';
    if (lines.size() >= 64 * limits::kib) {
      scope.sink().write(Channel::data, lines);
      lines.clear();
    }
    if (entry->type == DT_DIR) {
      walker.enter(*entry);
    }
  }
  scope.sink().write(Channel::data, lines);
  return {};
}

Merge::Merge(std::string_view base, const std::string& top_path) {
  for (std::size_t end = 0; (end = base.find('\0')) != std::string::npos;
       base.remove_prefix(end + 1)) {
    if (const std::size_t space = base.find(' '); space < end) {
      base_[join_path(top_path, base.substr(space + 1, end - space - 1))].signature =
          base.substr(0, space);
    }
  }
}

bool Merge::changed_in_archive(const std::string& path, const std::string& signature) {
  const auto known = base_.find(path);
  if (known == base_.end()) {
    return true;
  }
  known->second.is_in_archive = true;
  return known->second.signature != signature;
}

bool Merge::folder_changed_in_archive(const std::string& path, mode_t mode) {
  return changed_in_archive(path, folder_signature(mode));
}

// A folder is unchanged only if everything inside it is unchanged too.
bool Merge::is_unchanged_here(int parent, const std::string& name, const std::string& path) const {
  const auto known = base_.find(path);
  if (known == base_.end() || known->second.signature != signature_at(parent, name)) {
    return false;
  }
  const Fd folder = open_directory(parent, name);
  return !folder ||
         std::ranges::all_of(read_directory(folder.get()), [&](const DirectoryEntry& entry) {
           return is_unchanged_here(folder.get(), entry.name, join_path(path, entry.name));
         });
}

std::optional<std::string> Merge::name_for(const Location& location, const std::string& signature) {
  const int parent = location.parent.get();
  const std::string ours = signature_at(parent, location.name);
  if (ours == signature) {
    return {};
  }
  if (!ours.empty() && !is_unchanged_here(parent, location.name, location.path)) {
    const std::string ending = ".theirs-" + random_id(6);
    if (++conflicts_ <= 1000) {
      copies_[location.path] = location.path + ending;
    }
    return location.name + ending;
  }
  if (ours.starts_with('d')) {
    remove_tree({parent, location.name, location.path});
  }
  return location.name;
}

void Merge::make_way_for_folder(const Location& location) {
  const int parent = location.parent.get();
  const std::optional<struct stat> status = stat_at(parent, location.name);
  if (!status || S_ISDIR(status->st_mode)) {
    return;
  }
  const std::string aside = location.name + ".ours-" + random_id(6);
  if (is_unchanged_here(parent, location.name, location.path)) {
    remove_tree({parent, location.name, location.path});
  } else if (::renameat(parent, location.name.c_str(), parent, aside.c_str()) == 0) {
    ++conflicts_;
  } else {
    throw system_failure("cannot replace " + in_quotes(location.path));
  }
}

void Merge::apply_deletions(const OpenFolder& top) {
  // Goes deepest first. A folder that still holds something stays.
  for (auto known = base_.rbegin(); known != base_.rend(); ++known) {
    const std::string& path = known->first;
    try {
      if (!known->second.is_in_archive) {
        const Location location =
            resolve_beneath(top.fd.duplicate(), top.path, path, {.follow_last_link = false}, path);
        // The same path through a link that has replaced a folder is another file.
        if (location.path == path &&
            known->second.signature == signature_at(location.parent.get(), location.name)) {
          ::unlinkat(location.parent.get(), location.name.c_str(),
                     known->second.signature.starts_with('d') ? AT_REMOVEDIR : 0);
        }
      }
    } catch (const Error&) {
      // A folder above the entry is gone, so the entry is gone too.
    }
  }
}

}  // namespace envhost::guest
