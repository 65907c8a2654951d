// The reader of E2B uploads, in the cases where the result could depend on how a body arrives.
#include "server/e2b_api/multipart.hpp"

#include <boost/test/unit_test.hpp>
#include <envhost/streams.hpp>

using namespace envhost;

namespace {

struct InPieces final : Source {
  InPieces(std::string_view bytes, std::size_t size) : whole{bytes}, piece_size{size} {}

  std::size_t read(std::span<char> buffer) override {
    return whole.read(buffer.first(std::min(piece_size, buffer.size())));
  }

  BytesSource whole;
  std::size_t piece_size;
};

// Like "name=contents;" for each part.
std::string parts_in(std::string_view body, std::size_t piece_size) {
  InPieces source{body, piece_size};
  server::e2b::Multipart multipart{source, "multipart/form-data; boundary=edge"};
  std::string parts;
  std::array<char, 64> buffer{};
  while (const auto part = multipart.next_part()) {
    parts += part->name + '=';
    while (const std::size_t count = multipart.read(buffer)) {
      parts.append(buffer.data(), count);
    }
    parts += ';';
  }
  return parts;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(multipart)

BOOST_AUTO_TEST_CASE(the_limit_of_a_header_is_the_same_however_it_arrives) {
  const auto with_header_of = [](std::size_t size) {
    return "--edge\r\nA: " + std::string(size - 5, 'x') + "\r\n\r\nbytes\r\n--edge--";
  };
  for (const std::size_t piece_size : {1U, 65536U}) {
    BOOST_TEST(parts_in(with_header_of(16384), piece_size) == "=bytes;");
    BOOST_CHECK_THROW(parts_in(with_header_of(16385), piece_size), Error);
  }
}

BOOST_AUTO_TEST_CASE(an_empty_part_with_no_empty_line_does_not_swallow_the_next) {
  const std::string head = "--edge\r\nContent-Disposition: form-data; name=";
  const std::string body =
      head + "a\r\n\r\n" + head + "b\r\n\r\n--ed\r\n" + head + "c\r\n\r\n--edge--";
  for (const std::size_t piece_size : {1U, 65536U}) {
    BOOST_TEST(parts_in(body, piece_size) == "a=;b=--ed;c=;");
  }
}

BOOST_AUTO_TEST_SUITE_END()
