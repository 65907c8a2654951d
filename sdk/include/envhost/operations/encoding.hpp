#pragma once

#include <boost/describe/enum.hpp>
#include <cstdint>

namespace envhost {

// How bytes are written inside JSON.
enum class Encoding : std::uint8_t { text, base64 };
BOOST_DESCRIBE_ENUM(Encoding, text, base64)

}  // namespace envhost
