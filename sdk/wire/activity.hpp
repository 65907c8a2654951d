// Tells the checkpoint layer what an agent does with tools of its own, so that each call is a step.
#pragma once

#include <envhost/operations/checkpoints.hpp>

namespace envhost::wire {

// The operation of the entry that starts a turn.
inline constexpr std::string_view prompt_marker = "prompt";

enum class Moment : std::uint8_t { prompt, before, after, stop };
BOOST_DESCRIBE_ENUM(Moment, prompt, before, after, stop)

// It does no harm to send the same one twice.
struct RecordActivity {
  static constexpr About about{.name = "record_activity",
                               .summary = "Begin or end a turn or a step of an agent's own.",
                               .effect = Effect::environment,
                               .audience = Audience::internal};

  Moment moment{};
  std::string conversation{};
  std::string call{};
  std::string tool{};
  std::string summary{};
  std::vector<std::string> paths{};

  void fields(auto& field) {
    field.required("moment", moment);
    field.required("conversation", conversation);
    field.optional("call", call, "The same before and after one call of a tool.");
    field.optional("tool", tool);
    field.optional("summary", summary, "The prompt, the command or the paths.");
    field.optional("paths", paths, "All that the tool can change, if that is known.");
  }

  struct Result {
    std::optional<StepChanges> changes{};
    std::vector<std::string> taken_back{};

    void fields(auto& field) {
      field.optional("changes", changes, "After a call: what it changed.");
      field.required("takenBack", taken_back,
                     "Paths that an undo, redo or restore changed since this conversation's last "
                     "prompt or call.");
    }
  };
};

}  // namespace envhost::wire
