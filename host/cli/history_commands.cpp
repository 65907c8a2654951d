// envhost log, diff, undo, redo and restore
#include "host/cli/console.hpp"
#include "host/cli/count_option.hpp"
#include "host/cli/history_text.hpp"

namespace envhost::host::cli {
namespace {

// Prints the whole result under --json, and otherwise what `in_words` makes of it.
template <class Operation, class InWords>
int show(Invocation& invocation, Operation request, const InWords& in_words) {
  if (invocation.environment().find(Operation::about.name) == nullptr) {
    throw Error{Code::unsupported,
                "this pipeline keeps no checkpoints; add \"checkpoint\" before the backend in the "
                "settings, as in pipeline = [\"checkpoint\", \"local\"]"};
  }
  const Result result = invocation.call(Operation::about.name, to_object(request));
  if (invocation.globals().json) {
    print_json(result.object());
  } else {
    print(in_words(from_object<typename Operation::Result>(result.object())));
  }
  return 0;
}

std::optional<std::vector<std::string>> words_from(const Words& words, std::size_t first) {
  if (first >= words.size()) {
    return {};
  }
  return std::vector(words.all.begin() + static_cast<std::ptrdiff_t>(first), words.all.end());
}

class Log final : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {.name = "log",
            .summary = "Show the checkpoints, newest first, and what each step changed",
            .examples = "  envhost log\n  envhost log -n 100"};
  }

  void declare(Options& options) override {
    count_option(options, "-n", request_.limit, "The most to show (default: 20)");
  }

  int run(Invocation& invocation, const Words& /*words*/) override {
    return show(invocation, request_, timeline_text);
  }

 private:
  ListCheckpoints request_{{}, 0, 20};
};

class Diff final : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {"diff",
            "Show the changes since a checkpoint, or what undo would take back",
            "[ID [TO]] [-- PATH...]",
            0,
            any_number,
            "  envhost diff\n  envhost diff --name-status 3f2a\n  envhost diff 3f2a 9c01 -- src"};
  }

  void declare(Options& options) override {
    options.flag("--name-status", names_only_, "Only the paths, each after A, M or D");
    options.flag("--ignored", request_.include_ignored, "Also the contents of ignored files");
  }

  int run(Invocation& invocation, const Words& words) override {
    if (words.before_dashes > 2) {
      throw Error{Code::invalid_argument, "diff takes at most two ids; put -- before paths"};
    }
    request_.id = words.before_dashes > 0 ? words[0] : std::string{Undo::about.name};
    if (words.before_dashes == 2) {
      request_.to = words[1];
    }
    request_.paths = words_from(words, words.before_dashes);
    request_.max_bytes = limits::read_bytes;
    return show(invocation, request_, [this](DiffCheckpoint::Result diff) {
      if (diff.truncated && !names_only_) {
        write_all(STDERR_FILENO, "envhost: the diff is cut short; narrow it with -- PATH\n");
      }
      if (diff.lossy && !names_only_) {
        write_all(STDERR_FILENO, "envhost: bytes that are not UTF-8 were replaced in the diff\n");
      }
      return names_only_ ? name_status_text(diff.files) : patch_text(std::move(diff.patch));
    });
  }

  [[nodiscard]] std::string_view hint(Code code, const Words& words) const override {
    return code == Code::not_found && words.before_dashes > 0 ? "put -- before paths" : "";
  }

 private:
  DiffCheckpoint request_;
  bool names_only_ = false;
};

class UndoCommand final : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {.name = "undo",
            .summary = "Take back the latest change to the workspace",
            .examples = "  envhost diff    # what it would take back\n  envhost undo"};
  }

  int run(Invocation& invocation, const Words& /*words*/) override {
    return show(invocation, Undo{}, restored_text);
  }
};

class RedoCommand final : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {
        .name = "redo", .summary = "Take back an undo or restore", .examples = "  envhost redo"};
  }

  int run(Invocation& invocation, const Words& /*words*/) override {
    return show(invocation, Redo{}, restored_text);
  }
};

class Restore final : public Command {
 public:
  [[nodiscard]] Usage usage() const override {
    return {"restore",      "Put the workspace, or some paths, back as they were at a checkpoint",
            "ID [PATH...]", 1,
            any_number,     "  envhost restore 3f2a\n  envhost restore 3f2a src/main.c docs"};
  }

  int run(Invocation& invocation, const Words& words) override {
    RestoreCheckpoint request;
    request.id = words[0];
    request.paths = words_from(words, 1);
    return show(invocation, request, restored_text);
  }
};

}  // namespace

void add_history_commands(Commands& commands) {
  add<Log, Diff, UndoCommand, RedoCommand, Restore>(commands);
}

}  // namespace envhost::host::cli
