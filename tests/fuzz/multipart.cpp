// Uploads to the E2B front end. The input is a Content-Type, a line feed and a body.
#include "server/e2b_api/multipart.hpp"

#include "harness.hpp"

namespace envhost::fuzz {
namespace {

// Each whole part's name, file name and contents, and last how the body ended.
using Form = std::vector<std::string>;

Form form_in(std::string_view input, Cut cut) {
  const std::string_view content_type = input.substr(0, input.find('\n'));
  Pieces body{input.substr(std::min(content_type.size() + 1, input.size())), cut};
  std::vector<char> buffer(cut == Cut::often ? 1000 : 65536);
  Form form;
  try {
    server::e2b::Multipart multipart{body, content_type};
    while (const auto part = multipart.next_part()) {
      std::string contents;
      const MemoryWatch memory;
      while (const std::size_t count = multipart.read(buffer)) {
        contents.append(buffer.data(), count);
        memory.require_under(256 * limits::kib + contents.capacity());
      }
      form.insert(form.end(), {part->name, part->filename, contents});
    }
    form.emplace_back("whole");
  } catch (const Error& error) {
    require(error.code() == Code::invalid_argument, "a bad body is the client's mistake");
    form.emplace_back("refused");
  }
  return form;
}

// In RFC 2046 the empty line belongs to the contents, so a part with none may leave it out.
std::string part_with(const std::string& contents, bool is_terse) {
  return "--edge\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a;b\"\r\n" +
         (contents.empty() && is_terse ? "" : "\r\n" + contents) + "\r\n";
}

void require_round_trip(std::string_view input) {
  Dice dice{input};
  const std::size_t middle = dice.below(input.size() + 1);
  const std::string first{input.substr(0, middle)};
  const std::string second{input.substr(middle)};
  const bool is_terse = dice.below(2) == 0;
  const std::string upload = "multipart/form-data; boundary=edge\n" + part_with(first, is_terse) +
                             part_with(second, is_terse) + "--edge--";
  require(form_in(upload, Cut::often) == Form{"file", "a;b", first, "file", "a;b", second, "whole"},
          "what is encoded decodes");
  require(form_in(upload.substr(0, dice.below(upload.size())), Cut::seldom).back() == "refused",
          "a cut is not taken for the end");
}

}  // namespace

void test(std::string_view input) {
  same_however_cut(input, form_in);
  if (input.find("--edge") == std::string_view::npos) {
    require_round_trip(input);
  }
}

}  // namespace envhost::fuzz
