// A one-time link that signs a browser in to a server's timeline page.
#pragma once

#include <envhost/operation.hpp>

namespace envhost::wire {

struct MakePageLink : Nothing {
  static constexpr About about{.name = "make_page_link",
                               .summary = "Make a link that signs a browser in to the page.",
                               .effect = Effect::none,
                               .audience = Audience::internal};

  struct Result {
    std::string url;
    void fields(auto& field) { field.required("url", url, "It works once, within 15 minutes."); }
  };
};

}  // namespace envhost::wire
