// What a server asks of the layers in order to fork an environment.
#pragma once

#include <envhost/operations/checkpoints.hpp>

namespace envhost {

// Does not start the environment. If a backend names no folder, a fork copies an archive instead.
struct LocateWorkspace : Nothing {
  static constexpr About about{.name = "locate_workspace",
                               .summary = "Name the host's folder that holds the live files.",
                               .effect = Effect::none,
                               .audience = Audience::internal};

  struct Result {
    std::optional<std::string> folder;
    void fields(auto& field) { field.optional("folder", folder); }
  };
};

// Sends the records with which apply_to_workspace fills an empty workspace.
struct ExportCheckpoint {
  static constexpr About about{.name = "export_checkpoint",
                               .summary = "Send all files of a checkpoint.",
                               .effect = Effect::none,
                               .audience = Audience::internal};

  std::string id;

  void fields(auto& field) { field.required("id", id, "As for restore_checkpoint."); }

  using Result = CreateCheckpoint::Result;
};

// What a fork's store starts from.
struct StoreBase {
  std::string store;
  std::string environment;
  std::string checkpoint;
  std::optional<std::string> origin{};

  void fields(auto& field) {
    field.required("store", store, "The source's store, on the host.");
    field.required("environment", environment, "The source's id.");
    field.required("checkpoint", checkpoint);
    field.optional("origin", origin, "If the source is a fork too, the checkpoint it began with.");
  }
};

struct ShareCheckpoints {
  static constexpr About about{.name = "share_checkpoints",
                               .summary = "Store the files that forks will start with.",
                               .effect = Effect::none,
                               .audience = Audience::internal};

  std::optional<std::string> id;

  void fields(auto& field) { field.optional("id", id, "A checkpoint; by default the present."); }

  using Result = StoreBase;
};

struct AdoptCheckpoints : StoreBase {
  static constexpr About about{
      .name = "adopt_checkpoints",
      .summary = "Share the source's stored contents, but not its history.",
      .effect = Effect::none,
      .audience = Audience::internal};

  bool is_copy = false;

  void fields(auto& field) {
    StoreBase::fields(field);
    field.optional("isCopy", is_copy, "The files are that checkpoint's, so none need be read.");
  }

  using Result = Nothing;
};

}  // namespace envhost
