// The records in which a guest sends paths, and the chunks of large files.
#include <envhost/tree_record.hpp>

#include "harness.hpp"

namespace envhost::fuzz {
namespace {

bool stays_inside(const std::string& path) {
  return !path.starts_with('/') && ('/' + path + '/').find("/../") == std::string::npos;
}

// Returns the records encoded again, and whether the stream was sound to its end.
std::pair<std::string, bool> read_records(std::string_view bytes, Cut cut) {
  std::string encoded;
  TreeRecordReader reader{[&](const TreeRecord& record) {
    require(stays_inside(record.path) &&
                (record.payload != Payload::moved || stays_inside(record.content)),
            "no record leads out of the workspace");
    encode(record, encoded);
  }};
  try {
    for (Pieces pieces{bytes, cut}; !pieces.empty();) {
      reader.write(Channel::data, pieces.next());
    }
    reader.finish();
  } catch (const Error&) {
    return {encoded, false};
  }
  return {encoded, true};
}

}  // namespace

void test(std::string_view input) {
  const std::string encoded = same_however_cut(input, read_records).first;
  require(read_records(encoded, Cut::seldom) == std::pair{encoded, true},
          "what is encoded decodes");
}

}  // namespace envhost::fuzz
