// Stands in for libFuzzer's main: it runs a target once on each file in a folder of seeds.
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

int main(int argc, char** argv) {
  int seeds = 0;
  for (const auto& entry : std::filesystem::directory_iterator{argc == 2 ? argv[1] : ""}) {
    std::cout << entry.path() << '\n' << std::flush;
    std::ifstream file{entry.path(), std::ios::binary};
    const std::string input{std::istreambuf_iterator<char>{file}, {}};
    LLVMFuzzerTestOneInput(reinterpret_cast<const std::uint8_t*>(input.data()), input.size());
    ++seeds;
  }
  return seeds > 0 ? 0 : 1;
}
