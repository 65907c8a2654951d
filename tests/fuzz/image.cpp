// An image file from a workspace, as the MCP front end examines it.
#include "harness.hpp"
#include "host/mcp/image_format.hpp"

namespace envhost::fuzz {

void test(std::string_view input) {
  const auto image = host::mcp::examine_image(input);
  if (image && image->is_whole) {
    require(image->width > 0 && image->height > 0, "a whole image has a size");
    require(host::mcp::examine_image(std::string{input} + "more")
                .value_or(host::mcp::ImageFacts{})
                .is_whole,
            "what follows an image's end does not matter");
  }
}

}  // namespace envhost::fuzz
