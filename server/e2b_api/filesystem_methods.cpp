// The methods of E2B's filesystem.Filesystem service, including its watches.
#include <sys/stat.h>

#include <envhost/operations/watches.hpp>

#include "server/e2b_api/daemon.hpp"

namespace envhost::server::e2b {
namespace {

constexpr std::size_t max_listed = 200'000;

const char* type_name(std::optional<EntryType> type) {
  if (type == EntryType::file) {
    return "FILE_TYPE_FILE";
  }
  if (type == EntryType::directory) {
    return "FILE_TYPE_DIRECTORY";
  }
  return type ? "FILE_TYPE_UNSPECIFIED" : "FILE_TYPE_SYMLINK";
}

// Formats a mode as Go does.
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
  for (const auto& [name, value] : entry.attributes.value_or(StringMap{})) {
    if (name.starts_with(metadata_prefix)) {
      json::value& metadata = info.emplace("metadata", json::object{}).first->value();
      metadata.as_object()[name.substr(metadata_prefix.size())] = value;
    }
  }
  return info;
}

// To E2B's clients, a path beneath a file is just not there.
template <class Operation>
typename Operation::Result call_on_path(DaemonContext& context, Operation request) {
  try {
    return context.call(std::move(request));
  } catch (const Error& error) {
    throw Error{error.code() == Code::not_directory ? Code::not_found : error.code(), error.what()};
  }
}

bool goes_on_beyond_limit(DaemonContext& context, ListFiles list) {
  list.details = false;
  list.offset = max_listed;
  list.limit = 1;
  return !context.call(std::move(list)).entries.empty();
}

std::string path_in(DaemonContext& context, const json::object& request, const char* key = "path") {
  std::string path;
  FieldReader{request}.optional(key, path);
  return context.absolute(path);
}

json::object entry_at(DaemonContext& context, const std::string& absolute_path) {
  return entry_from(call_on_path(context, StatFile{{absolute_path}, /*details=*/true}),
                    absolute_path);
}

// This is more watches than an environment keeps alive.
constexpr std::size_t max_remembered_watches = 1024;

Watch begin_watch(DaemonContext& context, const json::object& request) {
  StartWatch start{{path_in(context, request)}};
  Watch watch{.folder = start.path};
  FieldReader{request}.optional("recursive", start.recursive);
  FieldReader{request}.optional("includeEntry", watch.includes_entries);
  watch.id = context.call(start, {.outlasts_client = true}).watch_id;
  return watch;
}

json::array take_events(DaemonContext& context, const Watch& watch, std::int64_t wait_ms) {
  constexpr std::array types{"EVENT_TYPE_CREATE", "EVENT_TYPE_WRITE", "EVENT_TYPE_REMOVE",
                             "EVENT_TYPE_RENAME", "EVENT_TYPE_CHMOD"};
  const WatchEvents::Result taken = context.call(WatchEvents{{watch.id}, wait_ms});
  if (taken.overflowed) {
    throw Error{Code::too_large, "changes came faster than they were read, and some were lost"};
  }
  json::array events;
  for (const WatchEvent& change : taken.events) {
    json::object event{{"name", change.name},
                       {"type", types.at(static_cast<std::size_t>(change.change))}};
    try {
      if (watch.includes_entries && change.change != WatchChange::remove &&
          change.change != WatchChange::rename) {
        json::object entry = entry_at(context, watch.folder + '/' + change.name);
        event["entry"] = std::move(entry);
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is gone again
    }
    events.push_back(std::move(event));
  }
  return events;
}

}  // namespace

json::object stat_path(DaemonContext& context, const json::object& request) {
  return {{"entry", entry_at(context, path_in(context, request))}};
}

json::object make_dir(DaemonContext& context, const json::object& request) {
  const std::string path = path_in(context, request);
  const std::scoped_lock lock{context.sandbox().folders_mutex};
  try {
    context.call(MakeDirectory{{path}, /*parents=*/true});
  } catch (const Error& error) {
    if (error.code() == Code::permission_denied && context.make_folder_as_root(path)) {
      return {{"entry", entry_at(context, path)}};
    }
    const bool is_file = error.code() == Code::already_exists &&
                         entry_at(context, path).at("type") != type_name(EntryType::directory);
    throw Error{is_file ? Code::invalid_argument : error.code(), error.what()};
  }
  return {{"entry", entry_at(context, path)}};
}

json::object move_path(DaemonContext& context, const json::object& request) {
  const std::string destination = path_in(context, request, "destination");
  context.call(MoveFile{{path_in(context, request, "source")}, destination, /*overwrite=*/true});
  return {{"entry", entry_at(context, destination)}};
}

json::object list_dir(DaemonContext& context, const json::object& request) {
  std::int64_t depth = 1;
  FieldReader{request}.optional("depth", depth);
  ListFiles list;
  list.path = path_in(context, request);
  list.depth = std::max<std::int64_t>(depth, 1);
  list.recursive = list.include_hidden = list.details = true;
  list.limit = max_listed;
  // Entries keep the path that was asked for, also where that leads through a link.
  std::optional<std::string> real_folder;
  json::array entries;
  for (bool has_more = true; has_more; list.offset = std::ssize(entries)) {
    ListFiles::Result page = context.call(list);
    // The limit is checked first, since gathering the entries takes far more time and memory.
    if (page.has_more &&
        (entries.empty() ? goes_on_beyond_limit(context, list) : entries.size() >= max_listed)) {
      throw Error{Code::invalid_argument, "that is over 200,000 entries; ask for less depth"};
    }
    for (FileEntry& entry : page.entries) {
      const std::filesystem::path real = context.absolute_from_result(entry.path);
      real_folder = real_folder.value_or(real.parent_path());
      const std::string path = list.path / real.lexically_relative(*real_folder);
      entries.push_back(entry_from(std::move(entry), path));
    }
    has_more = page.has_more;
  }
  return {{"entries", std::move(entries)}};
}

json::object remove_path(DaemonContext& context, const json::object& request) {
  try {
    call_on_path(context, DeleteFile{{path_in(context, request)}});
  } catch (const Error& error) {
    if (error.code() != Code::not_found) {
      throw;
    }
  }
  return {};
}

void watch_dir(DaemonContext& context, const json::object& request) {
  Exchange& exchange = context.exchange();
  const std::optional<std::int64_t> timeout_ms = timeout_ms_of(exchange.head());
  const Deadline deadline = timeout_ms ? after_ms(*timeout_ms) : Deadline{};
  exchange.mark_endless();
  const Watch watch = begin_watch(context, request);
  try {
    plan_responses(exchange, R"({"keepalive":{}})");
    exchange.responder().write(framed(R"({"start":{}})"));
    for (;;) {
      for (const json::value& event : take_events(context, watch, wait_ms_until(deadline))) {
        exchange.responder().write(framed(R"({"filesystem":)" + to_text(event) + '}'));
      }
    }
  } catch (...) {
    try {
      context.call(StopWatch{{watch.id}}, {.outlasts_client = true});
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the first failure says more
    }
    throw;
  }
}

json::object create_watcher(DaemonContext& context, const json::object& request) {
  const Watch watch = begin_watch(context, request);
  const std::scoped_lock lock{context.sandbox().tables_mutex};
  auto& watches = context.sandbox().watches;
  if (watches.size() >= max_remembered_watches) {
    watches.erase(watches.begin());
  }
  watches[watch.id] = watch;
  return {{"watcherId", watch.id}};
}

json::object get_watcher_events(DaemonContext& context, const json::object& request) {
  Watch watch{.id = std::string{text_at(request, "watcherId")}};
  if (const std::scoped_lock lock{context.sandbox().tables_mutex};
      context.sandbox().watches.contains(watch.id)) {
    watch = context.sandbox().watches[watch.id];
  }
  return {{"events", take_events(context, watch, 0)}};
}

json::object remove_watcher(DaemonContext& context, const json::object& request) {
  const std::string id{text_at(request, "watcherId")};
  context.call(StopWatch{{id}});
  const std::scoped_lock lock{context.sandbox().tables_mutex};
  context.sandbox().watches.erase(id);
  return {};
}

}  // namespace envhost::server::e2b
