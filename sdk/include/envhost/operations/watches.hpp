// Following the changes in a folder.
#pragma once

#include <envhost/operations/files.hpp>

namespace envhost {

struct StartWatch : PathArgument {
  static constexpr About about{
      .name = "start_watch",
      .summary = "Begin to collect the changes in a folder, to be taken with watch_events.",
      .effect = Effect::none,
      .audience = Audience::operators,
      .takes_user = true,
      .touches_files = true};

  bool recursive = false;

  void fields(auto& field) {
    PathArgument::fields(field);
    field.optional("recursive", recursive, "Also in the folders beneath it, new ones too.");
  }

  struct Result {
    std::string watch_id;
    void fields(auto& field) { field.required("watchId", watch_id); }
  };
};

struct WatchArgument {
  std::string watch_id;
  void fields(auto& field) { field.required("watchId", watch_id, "From start_watch."); }
};

enum class WatchChange : std::uint8_t { create, write, remove, rename, chmod };
BOOST_DESCRIBE_ENUM(WatchChange, create, write, remove, rename, chmod)

struct WatchEvent {
  std::string name;
  WatchChange change{};

  void fields(auto& field) {
    field.required("name", name, "Its path from the watched folder.");
    field.required("change", change, "A move is a rename of the old name and a create of the new.");
  }
};

struct WatchEvents : WatchArgument {
  static constexpr About about{.name = "watch_events",
                               .summary = "Take the changes that a watch has collected.",
                               .effect = Effect::environment,
                               .audience = Audience::operators,
                               .destructive = false};

  std::int64_t wait_ms = 0;

  void fields(auto& field) {
    WatchArgument::fields(field);
    field.optional("waitMs", wait_ms, "How long to wait if there is none.",
                   {.max = limits::wait_ms});
  }

  struct Result {
    std::vector<WatchEvent> events;
    bool overflowed = false;

    void fields(auto& field) {
      field.required("events", events, "Oldest first.");
      field.required("overflowed", overflowed, "Some were lost since the last call.");
    }
  };
};

struct StopWatch : WatchArgument {
  static constexpr About about{.name = "stop_watch",
                               .summary = "End a watch.",
                               .effect = Effect::environment,
                               .audience = Audience::operators,
                               .destructive = false};
  using Result = Nothing;
};

}  // namespace envhost
