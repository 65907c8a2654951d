// Frames as a server sends them, and files in a folder of the test's own.
#pragma once

#include <boost/test/unit_test.hpp>
#include <envhost/error.hpp>
#include <filesystem>
#include <fstream>

#include "tests/conformance/fixture/machine.hpp"

namespace envhost::test {

inline std::string server_frame(unsigned first_byte, std::string_view payload) {
  std::string bytes(1, static_cast<char>(first_byte));
  const int size_bytes = payload.size() < 126 ? 0 : (payload.size() < 65536 ? 2 : 8);
  bytes += static_cast<char>(size_bytes == 0 ? payload.size() : (size_bytes == 2 ? 126 : 127));
  for (int index = size_bytes - 1; index >= 0; --index) {
    bytes += static_cast<char>(payload.size() >> (8 * index));
  }
  return bytes.append(payload);
}

inline std::string on_channel(char channel, const std::string& payload) {
  return server_frame(0x82, channel + payload);
}

// The message that it throws; empty if it does not.
inline std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

inline void check_says(const std::string& said, std::string_view part) {
  BOOST_TEST(said.find(part) != std::string::npos, "expected " << part << " in: " << said);
}

struct Files {
  TemporaryFolder folder;

  [[nodiscard]] std::string path(const std::string& name) const {
    return folder.path() + '/' + name;
  }

  std::string write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path{path(name)}.parent_path());
    std::ofstream{path(name)} << text;
    return path(name);
  }
};

}  // namespace envhost::test
