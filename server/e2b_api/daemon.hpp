// The routes of a sandbox's daemon, which need its access token.
#pragma once

#include <envhost/operations/folders.hpp>

#include "server/e2b_api/connect_rpc.hpp"
#include "server/e2b_api/visit.hpp"

namespace envhost::host::e2b {

// A unary method returns its answer. A streaming one writes its answers, all but the last frame.

// process_methods.cpp
void start_process(Visit& visit, const json::object& request);
void connect_process(Visit& visit, const json::object& request);
void stream_input(Visit& visit, Source& requests);
json::object list_processes(Visit& visit, const json::object& request);
json::object send_input(Visit& visit, const json::object& request);
json::object close_stdin(Visit& visit, const json::object& request);
json::object send_signal(Visit& visit, const json::object& request);
json::object update_process(Visit& visit, const json::object& request);

// process_events.cpp: from `start` to `end`.
void send_events_of(Visit& visit, Process& process, Deadline deadline);

// filesystem_methods.cpp
json::object stat_path(Visit& visit, const json::object& request);
json::object make_dir(Visit& visit, const json::object& request);
json::object move_path(Visit& visit, const json::object& request);
json::object list_dir(Visit& visit, const json::object& request);
json::object remove_path(Visit& visit, const json::object& request);
std::string path_in(Visit& visit, const json::object& request, const char* key = "path");
json::object entry_at(Visit& visit, const std::string& absolute_path);

// watch_methods.cpp
void watch_dir(Visit& visit, const json::object& request);
json::object create_watcher(Visit& visit, const json::object& request);
json::object get_watcher_events(Visit& visit, const json::object& request);
json::object remove_watcher(Visit& visit, const json::object& request);

// file_routes.cpp
void download(Visit& visit);
void upload(Visit& visit, std::int64_t most_bytes);

}  // namespace envhost::host::e2b
