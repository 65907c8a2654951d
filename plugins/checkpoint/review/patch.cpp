#include "review/patch.hpp"

#include <sys/stat.h>

#include <charconv>
#include <envhost/base64.hpp>

#include "git/libgit2.hpp"

namespace envhost::checkpoint {
namespace {

// A binary patch is made in memory.
constexpr std::int64_t largest_binary = limits::read_bytes;

// As git quotes a name that would break a line of the patch.
std::string side(const char* prefix, const std::string& path) {
  std::string text = prefix;
  for (const unsigned char c : path) {
    if (c < ' ' || c == '"' || c == '\\' || c == 0x7F) {
      text += {'\\', static_cast<char>('0' + (c >> 6U)), static_cast<char>('0' + ((c >> 3U) & 7U)),
               static_cast<char>('0' + (c & 7U))};
    } else {
      text += static_cast<char>(c);
    }
  }
  return text.size() > path.size() + 2 ? '"' + text + '"' : text;
}

std::string mode_of(const NodeState& state) {
  std::array<char, 8> octal{};
  std::to_chars(octal.begin(), octal.end(),
                state.kind == NodeKind::link ? S_IFLNK : S_IFREG | state.mode, 8);
  return std::string{octal.data()} + '\n';
}

// One file's two versions, compared by libgit2.
class Comparison {
 public:
  Comparison(Transaction& store, const Difference& file, bool with_binary) {
    const auto content = [&](const Entry& entry) {
      return entry.state.has_content()
                 ? read_content(store, entry, with_binary ? largest_binary : max_whole_file)
                 : "";
    };
    old_text_ = content(file.from);
    new_text_ = old_text_ ? content(file.to) : std::nullopt;
    if (!new_text_) {
      return;
    }
    git_diff_options options = GIT_DIFF_OPTIONS_INIT;
    options.flags = with_binary ? unsigned{GIT_DIFF_SHOW_BINARY} : 0U;
    if (std::max(std::ssize(*old_text_), std::ssize(*new_text_)) > max_whole_file) {
      options.flags |= GIT_DIFF_FORCE_BINARY;
    }
    git_patch* made = nullptr;
    check_git(LIBGIT2(git_patch_from_buffers)(&made, old_text_->data(), old_text_->size(), "a",
                                              new_text_->data(), new_text_->size(), "a", &options),
              "cannot compare two files");
    patch_ = {made, LIBGIT2(git_patch_free)};
  }

  [[nodiscard]] bool is_too_large() const { return !patch_; }
  [[nodiscard]] bool is_binary() const {
    return !patch_ ||
           (LIBGIT2(git_patch_get_delta)(patch_.get())->flags & GIT_DIFF_FLAG_BINARY) != 0;
  }

  // From the line that starts so on. libgit2's header knows neither the modes nor which side is
  // absent.
  [[nodiscard]] std::string text_from(std::string_view start) const {
    git_buf buffer{};
    const GitOwner<git_buf> owner{&buffer, LIBGIT2(git_buf_dispose)};
    check_git(LIBGIT2(git_patch_to_buf)(&buffer, patch_.get()), "cannot print a diff");
    const std::string_view text{buffer.ptr, buffer.size};
    const std::size_t at = text.find('\n' + std::string{start});
    return at == std::string::npos ? std::string{} : std::string{text.substr(at + 1)};
  }

  // `git apply` takes a binary patch only with both versions' whole ids.
  [[nodiscard]] std::string index_line(const Difference& file) const {
    const auto id = [](const Entry& entry, const std::string& text) {
      return (entry.state.has_content() ? ObjectId::of(ObjectType::blob, text) : ObjectId{}).hex();
    };
    return "index " + id(file.from, *old_text_) + ".." + id(file.to, *new_text_) + '\n';
  }

  void count_lines(FileChange& line) const {
    std::size_t added = 0;
    std::size_t deleted = 0;
    if (!is_binary() &&
        LIBGIT2(git_patch_line_stats)(nullptr, &added, &deleted, patch_.get()) == 0) {
      line.added_lines = added;
      line.deleted_lines = deleted;
    }
  }

 private:
  std::optional<std::string> old_text_;
  std::optional<std::string> new_text_;
  GitOwner<git_patch> patch_{nullptr, nullptr};
};

// Sets `is_cut` if a raw patch has to leave a file's contents out.
std::string patch_for(Transaction& store, const Difference& file, const DiffCheckpoint& request,
                      bool& is_cut) {
  const NodeState& from = file.from.state;
  const NodeState& to = file.to.state;
  // To git, a file that becomes a link, or the reverse, is a deletion and then an addition.
  if (from.has_content() && to.has_content() && from.kind != to.kind) {
    return patch_for(store, {file.path, file.from, {}, file.ignored_at}, request, is_cut) +
           patch_for(store, {file.path, {}, file.to, file.ignored_at}, request, is_cut);
  }
  std::string text = "diff --git " + side("a/", file.path) + ' ' + side("b/", file.path) + '\n';
  if (!from.has_content()) {
    text += "new file mode " + mode_of(to);
  } else if (!to.has_content()) {
    text += "deleted file mode " + mode_of(from);
  } else if (mode_of(from) != mode_of(to)) {
    text += "old mode " + mode_of(from) + "new mode " + mode_of(to);
  }
  if (file.from.id == file.to.id) {
    // Git has no words for a new owner or attribute, and takes a bare header for an error.
    return from.mode != to.mode ? text : "";
  }
  if (file.ignored_at > 0 && !request.include_ignored) {
    // With a header and no hunks, `git apply` would fail, or make an empty file.
    return "Contents hidden, as the file is ignored: " + side("b/", file.path) + '\n';
  }
  const Comparison comparison{store, file, request.raw};
  if (request.raw && comparison.is_binary() && !comparison.is_too_large()) {
    return text + comparison.index_line(file) + comparison.text_from("GIT binary patch");
  }
  const std::string old_name = from.has_content() ? side("a/", file.path) : "/dev/null";
  const std::string new_name = to.has_content() ? side("b/", file.path) : "/dev/null";
  if (comparison.is_binary()) {
    is_cut = is_cut || request.raw;
    return text + "Binary files " + old_name + " and " + new_name + " differ\n";
  }
  const std::string hunks = comparison.text_from("@@");
  return hunks.empty() ? text : text + "--- " + old_name + "\n+++ " + new_name + '\n' + hunks;
}

// A file that was written again with the image's own bytes turns out to be unchanged.
void fetch_old_versions(Transaction& store, ChangeSet& changes, const DiffCheckpoint& request) {
  std::vector<ImageFile> wanted;
  std::vector<Entry*> sides;
  for (Difference& file : changes.files) {
    for (Entry* entry : {&file.from, &file.to}) {
      if (entry->id.is_of_image() && file.from.id != file.to.id && store.fetch_from_image &&
          (file.ignored_at == 0 || request.include_ignored || request.stat)) {
        wanted.push_back({file.path, entry->id});
        sides.push_back(entry);
      }
    }
    file.path = shown_path(file.path);
  }
  if (wanted.empty()) {
    return;
  }
  store.fetch_from_image(wanted);
  for (std::size_t index = 0; index < sides.size(); ++index) {
    sides[index]->id = wanted[index].id;
  }
  std::set<std::string> unchanged;
  std::erase_if(changes.files, [&](const Difference& file) {
    return are_same(store, file.from, file.to) && unchanged.insert(file.path).second;
  });
  std::erase_if(changes.lines,
                [&](const FileChange& line) { return unchanged.contains(line.path); });
}

}  // namespace

DiffCheckpoint::Result render_diff(Transaction& store, ChangeSet changes,
                                   const DiffCheckpoint& request, std::int64_t max_bytes,
                                   const Call& call) {
  constexpr std::int64_t bytes_beside_path = 32;
  fetch_old_versions(store, changes, request);
  DiffCheckpoint::Result result{.git = first_of(std::move(changes.git), most_listed)};
  std::int64_t room = max_bytes;
  for (FileChange& line : changes.lines) {
    result.truncated = room <= max_bytes / 2;
    if (result.truncated) {
      break;
    }
    room -= bytes_beside_path + std::ssize(line.path);
    result.files.push_back(std::move(line));
  }
  if (request.stat) {
    std::map<std::string_view, FileChange*> lines;
    for (FileChange& line : result.files) {
      lines[line.path] = &line;
    }
    for (const Difference& file : changes.files) {
      call.throw_if_cancelled();
      if (const auto line = lines.find(file.path); line != lines.end()) {
        Comparison{store, file, /*with_binary=*/false}.count_lines(*line->second);
      }
    }
    return result;
  }
  const auto patch_room = static_cast<std::size_t>(std::max<std::int64_t>(room, 0));
  std::ranges::stable_partition(changes.files,
                                [](const Difference& file) { return file.ignored_at == 0; });
  for (const Difference& file : changes.files) {
    call.throw_if_cancelled();
    result.patch += patch_for(store, file, request, result.truncated);
    if (request.raw) {
      call.output->write(Channel::data, std::exchange(result.patch, {}));
    } else if (result.patch.size() > patch_room) {
      result.patch.resize(result.patch.rfind('\n', patch_room) + 1);
      result.truncated = true;
      break;
    }
  }
  result.lossy = utf8::repair(result.patch);
  return result;
}

CompareFile::Result render_file(Transaction& store, ChangeSet changes,
                                const DiffCheckpoint& request, const CompareFile& wanted) {
  // A path that was or has become a folder selects the files in that too.
  std::erase_if(changes.files, [&](const Difference& file) {
    std::string name = shown_path(file.path);
    utf8::repair(name);
    return name != wanted.path;
  });
  fetch_old_versions(store, changes, request);
  if (changes.files.empty()) {
    return {};
  }
  const Difference& file = changes.files.front();
  if (file.ignored_at > 0 && !request.include_ignored) {
    return {.hidden = true};
  }
  const auto version = [&](const Entry& entry) {
    const std::optional<std::string> bytes = read_content(store, entry, wanted.max_bytes);
    return bytes && std::ssize(*bytes) <= wanted.max_bytes ? std::optional{base64::encode(*bytes)}
                                                           : std::nullopt;
  };
  bool is_cut = false;
  CompareFile::Result result{patch_for(store, file, request, is_cut), version(file.from),
                             version(file.to)};
  utf8::repair(result.patch);
  return result;
}

}  // namespace envhost::checkpoint
