// filesystem.Filesystem, apart from its watches.
#include <sys/stat.h>

#include "server/e2b_api/daemon.hpp"

namespace envhost::host::e2b {
namespace {

constexpr std::size_t most_listed = 200'000;

const char* type_name(std::optional<EntryType> type) {
  if (type == EntryType::file) {
    return "FILE_TYPE_FILE";
  }
  if (type == EntryType::directory) {
    return "FILE_TYPE_DIRECTORY";
  }
  return type ? "FILE_TYPE_UNSPECIFIED" : "FILE_TYPE_SYMLINK";
}

// As Go prints a mode.
std::string permissions_of(EntryType type, unsigned long mode) {
  std::string text = type == EntryType::directory ? "d" : "-";
  text[0] = type == EntryType::symlink ? 'L' : text[0];
  for (unsigned bit = 0; bit < 9; ++bit) {
    text += (mode & (0400U >> bit)) != 0 ? std::string_view{"rwx"}[bit % 3] : '-';
  }
  return text;
}

json::object entry_from(FileEntry entry, const std::string& absolute_path) {
  const bool is_link = entry.type == EntryType::symlink;
  const unsigned long mode = std::stoul(entry.mode.value_or("0"), nullptr, 8) & ACCESSPERMS;
  json::object info{{"name", std::filesystem::path{absolute_path}.filename().native()},
                    {"path", absolute_path},
                    {"type", type_name(is_link ? entry.target_type : entry.type)},
                    {"size", std::to_string(entry.size)},
                    {"mode", mode},
                    {"permissions", permissions_of(entry.type, mode)},
                    {"owner", entry.owner.value_or("")},
                    {"group", entry.group.value_or("")},
                    {"modifiedTime", entry.modified}};
  if (is_link) {
    info["isSymlink"] = true;
    info["symlinkTarget"] =
        (std::filesystem::path{absolute_path}.parent_path() / entry.target.value_or(""))
            .lexically_normal()
            .native();
  }
  if (entry.attributes && !entry.attributes->empty()) {
    info["metadata"] = to_json(entry.attributes);
  }
  return info;
}

// To E2B's clients, a path beneath a file is just not there.
template <class Operation>
typename Operation::Result call_on_path(Visit& visit, Operation request) {
  try {
    return visit.call(std::move(request));
  } catch (const Error& error) {
    throw Error{error.code() == Code::not_directory ? Code::not_found : error.code(), error.what()};
  }
}

bool goes_on_beyond_limit(Visit& visit, ListFiles list) {
  list.details = false;
  list.offset = most_listed;
  list.limit = 1;
  return !visit.call(std::move(list)).entries.empty();
}

}  // namespace

std::string path_in(Visit& visit, const json::object& request, const char* key) {
  std::string path;
  FieldReader{request}.optional(key, path);
  return visit.absolute(path);
}

json::object entry_at(Visit& visit, const std::string& absolute_path) {
  return entry_from(call_on_path(visit, StatFile{{absolute_path}, /*details=*/true}),
                    absolute_path);
}

json::object stat_path(Visit& visit, const json::object& request) {
  return {{"entry", entry_at(visit, path_in(visit, request))}};
}

json::object make_dir(Visit& visit, const json::object& request) {
  const std::string path = path_in(visit, request);
  try {
    visit.call(MakeDirectory{{path}, /*parents=*/true});
  } catch (const Error& error) {
    const bool is_file = error.code() == Code::already_exists &&
                         entry_at(visit, path).at("type") != type_name(EntryType::directory);
    throw Error{is_file ? Code::invalid_argument : error.code(), error.what()};
  }
  return {{"entry", entry_at(visit, path)}};
}

json::object move_path(Visit& visit, const json::object& request) {
  const std::string destination = path_in(visit, request, "destination");
  visit.call(MoveFile{{path_in(visit, request, "source")}, destination, /*overwrite=*/true});
  return {{"entry", entry_at(visit, destination)}};
}

json::object list_dir(Visit& visit, const json::object& request) {
  std::int64_t depth = 1;
  FieldReader{request}.optional("depth", depth);
  ListFiles list;
  list.path = path_in(visit, request);
  list.depth = std::max<std::int64_t>(depth, 1);
  list.recursive = list.include_hidden = list.details = true;
  list.limit = most_listed;
  // Entries keep the path that was asked for, also where that leads through a link.
  std::optional<std::string> real_folder;
  json::array entries;
  for (bool has_more = true; has_more; list.offset = std::ssize(entries)) {
    ListFiles::Result page = visit.call(list);
    // Asked before the entries are gathered, which takes far more time and memory.
    if (page.has_more &&
        (entries.empty() ? goes_on_beyond_limit(visit, list) : entries.size() >= most_listed)) {
      throw Error{Code::invalid_argument, "that is over 200,000 entries; ask for less depth"};
    }
    for (FileEntry& entry : page.entries) {
      const std::filesystem::path real = visit.absolute_from_result(entry.path);
      real_folder = real_folder.value_or(real.parent_path());
      const std::string path = list.path / real.lexically_relative(*real_folder);
      entries.push_back(entry_from(std::move(entry), path));
    }
    has_more = page.has_more;
  }
  return {{"entries", std::move(entries)}};
}

json::object remove_path(Visit& visit, const json::object& request) {
  try {
    call_on_path(visit, DeleteFile{{path_in(visit, request)}});
  } catch (const Error& error) {
    if (error.code() != Code::not_found) {
      throw;
    }
  }
  return {};
}

}  // namespace envhost::host::e2b
