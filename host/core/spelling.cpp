#include "host/core/spelling.hpp"

#include <algorithm>
#include <cctype>
#include <envhost/error.hpp>

#include "text/edit_distance.hpp"

namespace envhost::host {
namespace {

// Normalises a name, so that timeout_ms, timeout-ms and timeoutMs compare equal.
std::string normalised(std::string_view name) {
  constexpr std::size_t longest = 80;
  std::string letters;
  for (const char letter : name.substr(0, longest)) {
    if (letter != '_' && letter != '-') {
      letters += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    }
  }
  return letters;
}

const std::string* nearest(std::string_view wrong, const Names& known) {
  const std::string typed = normalised(wrong);
  const std::size_t tolerance = std::clamp<std::size_t>(typed.size() / 3, 1, 3);
  const std::string* best = nullptr;
  std::size_t least = tolerance + 2;
  for (const std::string& name : known) {
    const std::string letters = normalised(name);
    std::size_t distance = edit_distance(typed, letters);
    if (distance > tolerance) {
      // A prefix, like "timeout" for "timeoutMs", matches too, but ranks below any misspelling.
      if (typed.size() < 4 || !letters.starts_with(typed)) {
        continue;
      }
      distance = tolerance + 1;
    }
    if (distance < least) {
      least = distance;
      best = &name;
    }
  }
  return best;
}

}  // namespace

std::string joined(const Names& names, std::string_view separator) {
  std::string text;
  for (const std::string& name : names) {
    text += &name == names.data() ? "" : separator;
    text += name;
  }
  return text;
}

std::string suggestion(std::string_view wrong, const Names& known, std::string_view listing) {
  if (const std::string* name = nearest(wrong, known)) {
    return "; did you mean " + in_quotes(*name) + "?";
  }
  return known.empty() ? "" : "; " + std::string{listing} + " " + joined(known);
}

}  // namespace envhost::host
