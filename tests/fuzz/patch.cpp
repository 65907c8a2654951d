// A model's patch. The input is the patch, a zero byte, and the text of each file that it names.
#include "guest/files/hunks.hpp"
#include "harness.hpp"

namespace envhost::fuzz {

void test(std::string_view input) {
  const std::string_view patch_text = take_line(input, '\0');
  try {
    for (const patch::File& file : patch::parse(patch_text)) {
      require(!file.from.empty() || !file.to.empty(), "each part names a file");
      const std::string patched = guest::apply_hunks(input, file, guest::LineNumbers::trusted, {});
      require(!file.hunks.empty() || patched == input, "without hunks the text stays as it is");
    }
  } catch (const Error& error) {
    require(error.code() != Code::internal, "a bad patch is the caller's mistake");
  }
}

}  // namespace envhost::fuzz
