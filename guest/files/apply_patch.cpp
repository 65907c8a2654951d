// apply_patch. Every file's new contents are worked out in memory and staged beside it before the
// first is put in place. If one of those last steps fails all the same, the others are taken back.
#include <filesystem>
#include <list>

#include "guest/files/hunks.hpp"
#include "guest/files/text_file.hpp"
#include "guest/guest_state.hpp"
#include "guest/operations.hpp"

namespace envhost::guest {
namespace {

constexpr std::int64_t most_patched_bytes = 4 * max_text_bytes;

// A file that the patch names, perhaps several times.
struct PatchedFile {
  std::string given;
  std::string path;                  // absolute
  std::optional<Location> location;  // empty while its folder is missing
  std::optional<TextFile> old;
  bool is_stale = false;  // it has changed since the client read it
  // What it is to become.
  std::optional<std::string> text;
  const TextFile* origin = nullptr;  // the file whose text that was, if it is not new
  std::optional<bool> is_executable;
  std::optional<StagedFile> staged;
  bool is_done = false;

  [[nodiscard]] bool is_unchanged() const {
    return old ? origin == &*old && text == old->text() && !is_executable : !text;
  }
};

mode_t with_executable_bits(mode_t mode, bool is_executable) {
  return is_executable ? mode | ((mode & 0444U) >> 2U) : mode & ~0111U;
}

class Patcher {
 public:
  Patcher(const ApplyPatch& request, Scope& scope)
      : scope_{scope}, codec_{scope.call, request.charset}, parts_{patch::parse(request.patch)} {}

  ApplyPatch::Result run() {
    std::vector<int> folders;
    for (const std::string& given : patch::paths_in(parts_)) {
      if (const PatchedFile& file = locate(given); file.location) {
        folders.push_back(file.location->parent.get());
      }
    }
    const ChangeLock lock{folders};
    read_files();
    for (const patch::File& part : parts_) {
      apply(part);
    }
    files_.remove_if([](const PatchedFile& file) { return !file.old && !file.text; });
    try {
      stage_files();
      return commit_files();
    } catch (const Error&) {
      files_.clear();
      remove_made_folders();
      throw;
    }
  }

 private:
  PatchedFile& locate(const std::string& given) {
    std::optional<Location> location;
    std::string path;
    try {
      location = scope_.workspace().find(given);
      path = location->path;
    } catch (const Error& error) {
      if (error.code() != Code::not_found) {
        throw;
      }
      path = (std::filesystem::path{scope_.workspace().working_directory()} / given)
                 .lexically_normal();
    }
    if (names_a_folder(given)) {
      throw Error{Code::is_directory, in_quotes(given) + " names a folder; add a file name"};
    }
    auto file = std::ranges::find(files_, path, &PatchedFile::path);
    if (file == files_.end()) {
      file = files_.emplace(files_.end(), given, std::move(path), std::move(location));
    }
    return *(by_name_[given] = &*file);
  }

  void read_files() {
    std::int64_t bytes = 0;
    for (PatchedFile& file : files_) {
      if (file.location && stat_at(file.location->parent.get(), file.location->name)) {
        file.origin = &file.old.emplace(*file.location, file.given, codec_);
        file.text = file.origin->text();
        file.is_stale =
            scope_.session.state.read_sets.is_stale(scope_.context, file.path, file.origin->file());
        bytes += file.origin->file().status.st_size;
      }
      if (bytes > most_patched_bytes) {
        throw Error{Code::too_large, "the patched files have over 256 MiB; patch fewer at a time"};
      }
    }
  }

  [[nodiscard]] bool exists(const std::string& path) const {
    try {
      const Location location = scope_.workspace().find(path);
      return stat_at(location.parent.get(), location.name).has_value();
    } catch (const Error&) {
      return false;
    }
  }

  void apply(const patch::File& part) {
    PatchedFile* from = part.from.empty() ? nullptr : by_name_.at(part.from);
    PatchedFile* to = part.to.empty() ? nullptr : by_name_.at(part.to);
    if (!part.unstripped.empty() && exists(part.unstripped)) {
      throw Error{
          Code::invalid_argument,
          "the patch may mean " + in_quotes(part.unstripped) +
              ", or that path without its first folder; write the paths as a/PATH and b/PATH"};
    }
    if (from != nullptr && !from->text) {
      throw Error{Code::not_found, "nothing was changed, since there is no file " +
                                       in_quotes(part.from) + " in the working directory"};
    }
    // An empty file has nothing to lose, and git diff shows one that is to be added as new.
    if (to != nullptr && to != from && !to->text.value_or("").empty()) {
      throw Error{Code::already_exists,
                  "nothing was changed, since " + in_quotes(part.to) +
                      " already exists; update that file, or delete it earlier in the patch"};
    }
    const TextFile* origin = from != nullptr ? from->origin : nullptr;
    for (const patch::Hunk& hunk : origin != nullptr ? part.hunks : std::vector<patch::Hunk>{}) {
      for (const patch::Line& line : hunk.lines) {
        origin->check_can_hold(line.text);
      }
    }
    const bool is_stale = from != nullptr && from->is_stale;
    std::string text =
        apply_hunks(from != nullptr ? from->text.value_or("") : "", part,
                    is_stale ? LineNumbers::stale : LineNumbers::trusted, scope_.call);
    if (from != nullptr && from != to) {
      check_can_remove(*from, part, text);
      from->text.reset();
    }
    if (to != nullptr) {
      to->text = std::move(text);
      to->origin = origin;
      to->is_executable = part.is_executable ? part.is_executable : to->is_executable;
    }
  }

  void check_can_remove(const PatchedFile& file, const patch::File& part, std::string_view rest) {
    const Location named = scope_.workspace().find(part.from, {.follow_last_link = false});
    if (named.path != file.path) {
      throw Error{Code::invalid_argument,
                  in_quotes(part.from) + " is a link; use delete_file or move_file for it"};
    }
    if (!part.to.empty() || !file.old) {
      return;
    }
    if (part.deletes_any_contents) {
      scope_.session.state.read_sets.check_is_fresh(scope_.context, file.path, file.old->file(),
                                                    part.from);
    } else if (!without_utf8_mark(rest).empty()) {
      throw Error{Code::no_match, "nothing was changed, since " + in_quotes(part.from) +
                                      " has more lines than the patch deletes; read it again"};
    }
  }

  void stage_files() {
    std::vector<std::pair<PatchedFile*, std::string>> contents;
    std::set<decltype(identity_of({}))> rewritten;
    for (PatchedFile& file : files_) {
      if (file.text && !file.is_unchanged()) {
        if (file.old && !rewritten.insert(identity_of(file.old->file().status)).second) {
          throw Error{Code::invalid_argument,
                      in_quotes(file.given) +
                          " is a hard link to another file of the patch; name just one of them"};
        }
        const TextEncoding encoding = file.origin != nullptr ? file.origin->encoding()
                                      : file.old             ? file.old->encoding()
                                                             : codec_.encoding();
        contents.emplace_back(&file, codec_.encode(*file.text, encoding));
      }
    }
    for (auto& [file, bytes] : contents) {
      if (!file->location) {
        note_missing_folders(file->path);
        file->location = scope_.workspace().find(file->given, {.make_parents = true});
      }
      const bool is_new = !file->old && file->origin == nullptr;
      StagedFile& staged = file->staged.emplace(file->location->parent.get(), file->location->name,
                                                file->given, is_new ? 0666U : 0600U);
      staged.write(std::exchange(bytes, {}));
      if (!file->old && file->origin != nullptr) {
        staged.copy_metadata(file->origin->file());
      }
    }
  }

  void note_missing_folders(std::filesystem::path path) {
    while (path.has_relative_path() && !stat_at(AT_FDCWD, path = path.parent_path())) {
      made_folders_.insert(path);
    }
  }

  void remove_made_folders() const {
    for (const std::string& folder : made_folders_) {
      ::rmdir(folder.c_str());
    }
  }

  // New contents go in before anything is deleted, so that a crash between them loses no text.
  ApplyPatch::Result commit_files() {
    for (const PatchedFile& file : files_) {
      if (file.old) {
        file.old->check_is_unchanged();
      }
    }
    ApplyPatch::Result result;
    try {
      for (const bool deletes : {false, true}) {
        for (PatchedFile& file : files_) {
          if (file.location && !file.is_unchanged() && file.text.has_value() != deletes) {
            commit(file, *file.location);
            (deletes    ? result.deleted
             : file.old ? result.modified
                        : result.added)
                .push_back(scope_.workspace().shown(file.location->path));
          }
        }
      }
    } catch (const Error& error) {
      throw Error{error.code(), std::string{error.what()} + take_back()};
    }
    return result;
  }

  void commit(PatchedFile& file, const Location& location) {
    const int parent = location.parent.get();
    if (!file.staged) {
      if (!unlink_for_good(parent, location.name)) {
        throw system_failure("cannot delete " + in_quotes(file.given));
      }
    } else if (file.old) {
      file.old->replace_with(*file.staged, scope_);
    } else {
      file.staged->commit_new();
      note_written(location, file.origin != nullptr ? file.origin->encoding() : codec_.encoding(),
                   scope_);
    }
    file.is_done = true;
    const bool is_moved_over = file.old && file.origin != nullptr && file.origin != &*file.old;
    if (file.staged && (file.is_executable || is_moved_over)) {
      const RegularFile now = open_regular(parent, location.name, O_RDONLY, file.given);
      const mode_t mode = (is_moved_over ? file.origin->file() : now).status.st_mode & ALLPERMS;
      if (::fchmod(now.fd.get(),
                   file.is_executable ? with_executable_bits(mode, *file.is_executable) : mode) !=
          0) {
        throw system_failure("cannot change the mode of " + in_quotes(file.given));
      }
    }
  }

  // Returns the end of the error's message.
  std::string take_back() {
    std::string failed;
    for (const PatchedFile& file : files_) {
      try {
        if (file.is_done && file.location) {
          restore(file, *file.location);
        }
      } catch (const Error&) {
        failed += (failed.empty() ? "" : ", ") + in_quotes(file.given);
      }
    }
    return failed.empty() ? "; nothing was changed" : "; these files stay patched: " + failed;
  }

  static void restore(const PatchedFile& file, const Location& location) {
    const int parent = location.parent.get();
    if (!file.old) {
      if (::unlinkat(parent, location.name.c_str(), 0) != 0) {
        throw system_failure("cannot delete");
      }
      return;
    }
    StagedFile staged{parent, location.name, file.given, 0600};
    staged.write(file.old->bytes());
    if (std::optional<RegularFile> now =
            open_if_present(parent, location.name, O_RDWR, file.given)) {
      now->status.st_mode = file.old->file().status.st_mode;
      staged.replace(*now);
    } else {
      staged.copy_metadata(file.old->file());
      staged.commit_new();
    }
  }

  Scope& scope_;
  TextCodec codec_;
  std::vector<patch::File> parts_;
  std::list<PatchedFile> files_;
  std::map<std::string, PatchedFile*> by_name_;
  std::set<std::string, std::greater<>> made_folders_;  // the deepest first
};

}  // namespace

ApplyPatch::Result answer(const ApplyPatch& request, Scope& scope) {
  return Patcher{request, scope}.run();
}

}  // namespace envhost::guest
