// Puts the workspace back to a checkpoint, in a way that survives a crash halfway.
#pragma once

#include "history/concealment.hpp"
#include "history/recorder.hpp"
#include "history/tree_diff.hpp"

namespace envhost::checkpoint {

// What is to be restored. It stands in the store's journal for as long as files are being changed.
struct Restoration {
  std::string session;
  std::string id;
  std::string tree;
  std::vector<std::string> paths;  // as if the workspace were /
  Links links;                     // of the checkpoint that follows it

  void fields(auto& field) {
    field.required("session", session);
    field.required("id", id);
    field.required("tree", tree);
    field.required("paths", paths);
    links.fields(field);
  }
};

// Use it under the store's lock.
class Restorer {
 public:
  Restorer(const Setup& setup, Recorder& recorder) : setup_{setup}, recorder_{recorder} {}

  // `present` must have been taken just now, after a full scan.
  Restored restore(Store::Lock& store, const RemoteWorkspace& workspace, const Record& present,
                   Restoration restoration, const Concealment& concealment);

  // Gives a sandbox that this session has no record of the files of its latest checkpoint.
  void seed(Store::Lock& store, const RemoteWorkspace& workspace, const std::string& sandbox);

  static bool was_interrupted(const fs::path& store);
  // Saves what is there now, then does the rest.
  void finish_interrupted(Store::Lock& store, const RemoteWorkspace& workspace);

 private:
  TreeDiff plan(Store::Lock& store, const Record& present, const Restoration& restoration);

  const Setup& setup_;
  Recorder& recorder_;
};

}  // namespace envhost::checkpoint
