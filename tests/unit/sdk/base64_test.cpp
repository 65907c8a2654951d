#include <boost/test/unit_test.hpp>
#include <envhost/base64.hpp>

namespace envhost {

BOOST_AUTO_TEST_SUITE(base64_codec)

BOOST_AUTO_TEST_CASE(the_examples_of_rfc_4648_go_both_ways) {
  const std::string bytes = "foobar";
  std::size_t size = 0;
  for (const char* text : {"", "Zg==", "Zm8=", "Zm9v", "Zm9vYg==", "Zm9vYmE=", "Zm9vYmFy"}) {
    BOOST_TEST(base64::encode(bytes.substr(0, size)) == text);
    BOOST_TEST(base64::decode(text) == bytes.substr(0, size++));
  }
  BOOST_TEST(base64::encode("\xfb\xff\xfe") == "+//+");
  BOOST_TEST(base64::decode("+//\r\n+Zg") ==
             "\xfb\xff\xfe"
             "f");
}

BOOST_AUTO_TEST_CASE(other_text_is_refused) {
  for (const char* text : {"Z", "Zg=x", "Zm9v!", "\xff\xff"}) {
    BOOST_CHECK_THROW(base64::decode(text), Error);
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace envhost
