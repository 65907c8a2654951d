#include "guest/files/text_edit.hpp"
#include "guest/files/text_file.hpp"
#include "guest/operations.hpp"

namespace envhost::guest {
namespace {

std::vector<Edit> edits_in(const EditFile& request) {
  constexpr std::size_t most_edits = 1000;
  // Some models fill in every argument, and give an empty list for none.
  if (!request.edits || request.edits->empty()) {
    return {{request.search, request.replace, request.replace_all}};
  }
  if (!request.search.empty() || !request.replace.empty() || request.replace_all) {
    throw Error{Code::invalid_argument,
                "give either edits, or search, replace and replaceAll, but not both"};
  }
  if (request.edits->size() > most_edits) {
    throw Error{Code::too_large, "there are over 1000 edits; make them in several calls"};
  }
  return *request.edits;
}

}  // namespace

EditFile::Result answer(const EditFile& request, Scope& scope) {
  const std::vector<Edit> edits = edits_in(request);
  if (std::ranges::any_of(edits, [](const Edit& edit) { return edit.search.empty(); })) {
    throw Error{Code::invalid_argument,
                "search is empty; to add text, include a nearby line or use write_file"};
  }
  const Location location = scope.workspace().find(request.path);
  const TextCodec codec{scope.call, request.charset};
  const ChangeLock lock{{location.parent.get()}};
  const TextFile file{location, request.path, codec};
  EditedText edited{file.text(), file.is_in_known_encoding()};
  for (const Edit& edit : edits) {
    try {
      file.check_can_hold(edit.search);
      file.check_can_hold(edit.replace);
      edited.apply(edit);
    } catch (const Error& error) {
      if (edits.size() == 1) {
        throw;
      }
      throw Error{error.code(), "no edit was made, since edit " +
                                    std::to_string(&edit - edits.data() + 1) +
                                    " failed: " + error.what()};
    }
    scope.call.throw_if_cancelled();
  }
  StagedFile staged{location.parent.get(), location.name, request.path, 0600};
  staged.write(codec.encode(edited.text(), file.encoding()));
  file.check_is_unchanged();
  file.replace_with(staged, scope);
  return {{scope.workspace().shown(location.path)}, edited.replacements(), edited.changed_lines()};
}

}  // namespace envhost::guest
