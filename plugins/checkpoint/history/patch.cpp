#include "history/patch.hpp"

#include <sys/stat.h>

#include <charconv>

#include "store/libgit2.hpp"

namespace envhost::checkpoint {
namespace {

constexpr std::size_t largest_compared = 4 * limits::mib;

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

// Empty for binary or very large files.
std::optional<std::string> hunks_between(const std::string& old_text, const std::string& new_text) {
  if (std::max(old_text.size(), new_text.size()) > largest_compared) {
    return {};
  }
  git_patch* made = nullptr;
  check_git(LIBGIT2(git_patch_from_buffers)(&made, old_text.data(), old_text.size(), "a",
                                            new_text.data(), new_text.size(), "a", nullptr),
            "cannot compare two files");
  const GitOwner<git_patch> patch{made, LIBGIT2(git_patch_free)};
  if ((LIBGIT2(git_patch_get_delta)(made)->flags & GIT_DIFF_FLAG_BINARY) != 0) {
    return {};
  }
  git_buf buffer{};
  const GitOwner<git_buf> owner{&buffer, LIBGIT2(git_buf_dispose)};
  check_git(LIBGIT2(git_patch_to_buf)(&buffer, made), "cannot print a diff");
  // Its header knows neither the real modes nor which side is absent.
  const std::string_view text{buffer.ptr, buffer.size};
  const std::size_t start = text.find("\n@@");
  return start == std::string::npos ? std::string{} : std::string{text.substr(start + 1)};
}

std::string patch_for(ObjectDatabase& objects, const Step& step, bool include_ignored) {
  const NodeState& from = step.from.state;
  const NodeState& to = step.to.state;
  // To git, a file that becomes a link, or the reverse, is a deletion and then an addition.
  if (from.has_content() && to.has_content() && from.kind != to.kind) {
    return patch_for(objects, {step.path, step.from, {}}, include_ignored) +
           patch_for(objects, {step.path, {}, step.to}, include_ignored);
  }
  std::string text = "diff --git " + side("a/", step.path) + ' ' + side("b/", step.path) + '\n';
  if (!from.has_content()) {
    text += "new file mode " + mode_of(to);
  } else if (!to.has_content()) {
    text += "deleted file mode " + mode_of(from);
  } else if (mode_of(from) != mode_of(to)) {
    text += "old mode " + mode_of(from) + "new mode " + mode_of(to);
  }
  if (step.from.id == step.to.id) {
    return text;
  }
  if ((from.ignored || to.ignored) && !include_ignored) {
    // With a header and no hunks, `git apply` would fail, or make an empty file.
    return "Contents hidden, as the file is ignored: " + side("b/", step.path) + '\n';
  }
  const auto content = [&](const Entry& entry) {
    return entry.state.has_content() ? objects.read(entry.id).content : std::string{};
  };
  const std::string old_name = from.has_content() ? side("a/", step.path) : "/dev/null";
  const std::string new_name = to.has_content() ? side("b/", step.path) : "/dev/null";
  const std::optional<std::string> hunks = hunks_between(content(step.from), content(step.to));
  if (!hunks) {
    return text + "Binary files " + old_name + " and " + new_name + " differ\n";
  }
  return hunks->empty() ? text : text + "--- " + old_name + "\n+++ " + new_name + '\n' + *hunks;
}

}  // namespace

DiffCheckpoint::Result render_diff(ObjectDatabase& objects, const TreeDiff& diff,
                                   bool include_ignored, std::int64_t max_bytes, const Call& call) {
  constexpr std::int64_t bytes_beside_path = 32;
  DiffCheckpoint::Result result;
  std::int64_t room = max_bytes;
  for (const Step& step : diff.steps) {
    result.truncated = result.truncated || (!step.is_implied && room <= max_bytes / 2);
    if (!step.is_implied && !result.truncated) {
      result.files.push_back(step.change());
      room -= bytes_beside_path + std::ssize(step.path);
    }
  }
  const auto patch_room = static_cast<std::size_t>(std::max<std::int64_t>(room, 0));
  for (const Step& step : diff.steps) {
    if (step.from.state.has_content() || step.to.state.has_content()) {
      call.throw_if_cancelled();
      result.patch += patch_for(objects, step, include_ignored);
    }
    if (result.patch.size() > patch_room) {
      result.patch.resize(result.patch.rfind('\n', patch_room) + 1);
      result.truncated = true;
      break;
    }
  }
  result.lossy = utf8::repair(result.patch);
  return result;
}

}  // namespace envhost::checkpoint
