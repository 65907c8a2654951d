#include "history/outcomes.hpp"

#include "wire/step_connections.hpp"

namespace envhost::checkpoint {
namespace {

constexpr std::string_view outcomes_note = "outcomes";

struct OutcomeLine : StepOutcome {
  std::int64_t sequence = 0;
  // After a power cut, the log may give a number out again.
  std::string execution_id{};
  std::int64_t at = 0;  // the log's next number when the call ended

  void fields(auto& field) {
    field.required("sequence", sequence);
    field.required("executionId", execution_id);
    field.required("at", at);
    StepOutcome::fields(field);
  }
};

// Each line starts with a line break, so that a torn one spoils no other.
std::optional<OutcomeLine> parse_outcome(std::string_view line) {
  try {
    return from_object<OutcomeLine>(parse_object(line));
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

void record_outcome(Transaction& store, std::int64_t sequence, std::string_view execution_id,
                    StepOutcome outcome) {
  outcome.connections.resize(std::min(outcome.connections.size(), wire::StepConnections::most));
  OutcomeLine line{std::move(outcome), sequence, std::string{execution_id}, store.next_sequence()};
  ++store.state().outcomes;
  try {
    store.append_to_note(outcomes_note, '\n' + to_text(to_object(line)));
  } catch (const Error& error) {
    if (!is_no_room(error)) {
      throw;
    }
  }
}

void keep_outcomes(Transaction& store, const std::set<std::int64_t>& sequences) {
  std::string text = store.read_note(outcomes_note).value_or("");
  std::size_t kept = 0;
  for (std::size_t start = 0, end = 0; start < text.size(); start = end) {
    end = std::min(text.find('\n', start + 1), text.size());
    const std::string_view line = std::string_view{text}.substr(start, end - start);
    if (const std::optional<OutcomeLine> outcome = parse_outcome(line);
        outcome && sequences.contains(outcome->sequence)) {
      std::memmove(&text[kept], line.data(), line.size());
      kept += line.size();
    }
  }
  store.write_note(outcomes_note, std::string_view{text}.substr(0, kept), /*sync=*/false);
}

Outcomes::Outcomes(Transaction& store) : unread_{store.read_note(outcomes_note).value_or("")} {}

std::optional<StepOutcome> Outcomes::of(const Record& call) {
  while (!unread_.empty() && read_back_to_ > call.sequence) {
    const std::size_t start = unread_.rfind('\n');
    std::optional<OutcomeLine> line = parse_outcome(std::string_view{unread_}.substr(start + 1));
    unread_.resize(start != std::string::npos ? start : 0);
    if (line) {
      read_back_to_ = line->at;
      read_.try_emplace({line->sequence, line->execution_id}, static_cast<StepOutcome&>(*line));
    }
  }
  const auto found = read_.find({call.sequence, call.execution_id});
  return found != read_.end() ? std::optional{found->second} : std::nullopt;
}

}  // namespace envhost::checkpoint
