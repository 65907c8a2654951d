// The calls with which checkpoints cover a whole container or pod.
// docs/internals/backends.md has the design.
#pragma once

#include <envhost/operations/checkpoints.hpp>

namespace envhost::wire {

// The checkpoint layer calls it before the backend starts. Only a backend that makes its machine
// from an image offers it.
struct CoverMachine : Nothing {
  static constexpr About about{.name = "cover_machine",
                               .summary = "Have scans report the whole machine.",
                               .effect = Effect::none,
                               .audience = Audience::internal};
  using Result = Nothing;
};

// Sends the records of all that is still as the image has it, with no file's contents.
struct ListImage {
  static constexpr About about{.name = "list_image",
                               .summary = "List the image's files.",
                               .effect = Effect::none,
                               .audience = Audience::internal};
  std::string known;

  void fields(auto& field) { field.optional("known", known, "Send nothing if it is this image."); }

  struct Result {
    std::string image;
    void fields(auto& field) { field.required("image", image); }
  };
};

// Like read_workspace, but in a second container of the same image, where nothing has changed.
struct ReadImage : Nothing {
  static constexpr About about{.name = "read_image",
                               .summary = "Read many files as the image has them.",
                               .effect = Effect::none,
                               .audience = Audience::internal};
  using Result = Nothing;
};

// Otherwise a file of the image that a fork's source has deleted would come back in the fork.
struct EmptyWorkspace : Nothing {
  static constexpr About about{
      .name = "empty_workspace",
      .summary = "Delete what a new container's image has in the workspace.",
      .audience = Audience::internal};
  using Result = Nothing;
};

struct SaveMachine {
  static constexpr About about{.name = "save_machine",
                               .summary = "Put a state of the whole machine in a store of its own.",
                               .effect = Effect::none,
                               .audience = Audience::internal};
  std::string folder;
  std::optional<std::string> id;

  void fields(auto& field) {
    field.required("folder", folder, "On the host. It must not exist yet.");
    field.optional("id", id, "A checkpoint; by default the present.");
  }

  struct Result {
    std::optional<CreateCheckpoint::Result> checkpoint;
    bool has_whole_workspace = false;

    void fields(auto& field) {
      field.optional("checkpoint", checkpoint, "Missing if checkpoints cover only the workspace.");
      field.optional("hasWholeWorkspace", has_whole_workspace);
    }
  };
};

struct LoadMachine {
  static constexpr About about{.name = "load_machine",
                               .summary = "Give a new environment a state that was saved.",
                               .effect = Effect::none,
                               .audience = Audience::internal};
  std::string folder;
  bool keeps_workspace = false;

  void fields(auto& field) {
    field.required("folder", folder, "As for save_machine.");
    field.optional("keepsWorkspace", keeps_workspace, "That has come by another way.");
  }
  using Result = Nothing;
};

}  // namespace envhost::wire
