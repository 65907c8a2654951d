#include "guest/files/near_name.hpp"

#include <boost/locale/encoding_utf.hpp>
#include <cstdio>
#include <filesystem>

#include "text/edit_distance.hpp"

namespace envhost::guest {
namespace {

// Leaves out what a reader cannot see or easily mistypes: case, kinds of space, punctuation, and
// Latin letters with accents, which have two spellings. Other scripts' letters stay, so that only
// names which look alike come out alike.
std::string skeleton_of(const std::string& name) {
  std::u32string kept;
  for (const char32_t letter : boost::locale::conv::utf_to_utf<char32_t>(name)) {
    if (letter >= 0x300 && letter <= 0x36F) {
      kept.resize(kept.size() - (kept.empty() ? 0 : 1));
    } else if (letter < 0x80 && std::isalnum(static_cast<int>(letter)) != 0) {
      kept += static_cast<char32_t>(std::tolower(static_cast<int>(letter)));
    } else if (letter > 0x36F && (letter < 0x2000 || letter > 0x206F) && letter != 0x3000) {
      kept += letter;
    }
  }
  return boost::locale::conv::utf_to_utf<char>(kept);
}

std::optional<std::string> nearest_entry(const WorkspaceView& workspace, const std::string& folder,
                                         const std::string& name) {
  const OpenFolder opened = workspace.find_directory(folder.empty() ? "." : folder);
  if (stat_at(opened.fd.get(), name)) {
    return name;
  }
  // Programs test for files in folders of any size, and should not wait for a suggestion.
  constexpr off_t largest_folder = 256 * limits::kib;
  if (const auto status = stat_at(opened.fd.get(), ".");
      !status || status->st_size > largest_folder) {
    return {};
  }
  const std::string wanted = skeleton_of(name);
  std::pair<std::size_t, std::string> best{std::min<std::size_t>(wanted.size() / 4, 2) + 1, ""};
  for (const DirectoryEntry& entry : read_directory(opened.fd.get())) {
    const std::pair found{edit_distance(wanted, skeleton_of(entry.name)), entry.name};
    if (found < best && !workspace.hides(opened.path, {entry, nullptr, entry.name})) {
      best = found;
    }
  }
  return best.second.empty() ? std::nullopt : std::optional{best.second};
}

// Names the first character of `found` that is beyond ASCII and that `given` lacks.
std::string unseen_character(const std::string& found, const std::string& given) {
  const std::u32string typed = boost::locale::conv::utf_to_utf<char32_t>(given);
  for (const char32_t letter : boost::locale::conv::utf_to_utf<char32_t>(found)) {
    if (letter >= 0x80 && typed.find(letter) == std::u32string::npos) {
      std::array<char, 32> text{};
      std::snprintf(text.data(), text.size(), ", which has U+%04X", static_cast<unsigned>(letter));
      return text.data();
    }
  }
  return {};
}

}  // namespace

std::string near_name_hint(const WorkspaceView& workspace, const std::string& path) {
  std::filesystem::path found;
  bool differs = false;
  try {
    for (const std::filesystem::path& name : std::filesystem::path{path}) {
      // An absolute path passes through folders above the workspace, which cannot be listed.
      const bool is_above = (workspace.path() + '/').starts_with((found / name / "").native());
      const std::optional<std::string> entry =
          is_above || name.empty() ? name.native() : nearest_entry(workspace, found, name);
      if (!entry) {
        return {};
      }
      differs = differs || *entry != name;
      found /= *entry;
    }
  } catch (const Error&) {
    return {};
  }
  return differs
             ? "; did you mean " + in_quotes(found.native()) + unseen_character(found, path) + '?'
             : "";
}

}  // namespace envhost::guest
