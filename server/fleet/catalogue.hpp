// The pipelines that a server's clients may choose from.
#pragma once

#include <envhost/operations/network.hpp>
#include <map>

#include "host/core/environment.hpp"
#include "server/fleet/settings.hpp"
#include "wire/options.hpp"

namespace envhost::server {

using host::Depth;
using host::Environment;

inline constexpr std::string_view default_name = "default";

struct CatalogueEntry {
  std::string name;
  host::Pipeline pipeline;
  std::vector<Description> operations;
  Traits traits;
  json::object network_rules;  // as the settings give them; empty without the network middleware
  std::int64_t warm = 0;       // the size of its pool
  bool takes_options = false;
  bool resolves_each =
      false;  // its backend has settings for every environment, like the image's id

  // Whether each environment works in a folder that the server makes.
  [[nodiscard]] bool gives_own_folder() const {
    return pipeline.workspace_is_folder && pipeline.binding != Binding::place;
  }

  [[nodiscard]] bool has_network_rules() const { return !network_rules.empty(); }

  // Calls the backend, with those settings in place of its own, in no environment.
  [[nodiscard]] json::object ask_backend(Call call, const json::object& settings = {}) const;

  // Whether two environments could share files unknowingly. Such a pipeline serves one at a time.
  [[nodiscard]] bool serves_one() const {
    return pipeline.binding != Binding::none || !(traits.own_files || gives_own_folder());
  }
};

// A catalogue never changes, so any thread may read it.
class Catalogue {
 public:
  // Loads and opens each pipeline, so that any mistake in the settings shows at startup.
  explicit Catalogue(const PipelineChoice& choice);

  // Throws not_found, with a message that lists the known pipelines.
  [[nodiscard]] const CatalogueEntry& at(std::string_view name) const;
  // The pipeline of that name as it is now, since a reload may have changed it. Throws if it is
  // gone.
  [[nodiscard]] const CatalogueEntry& successor_of(const CatalogueEntry& entry) const;
  [[nodiscard]] const CatalogueEntry* find(std::string_view name) const;
  [[nodiscard]] const std::map<std::string, CatalogueEntry, std::less<>>& all() const {
    return entries_;
  }
  // The names include "default".
  [[nodiscard]] std::vector<std::string> names() const;

 private:
  void add(const std::string& name, PipelineChoice choice);

  std::map<std::string, CatalogueEntry, std::less<>> entries_;
  std::string default_;
};

}  // namespace envhost::server
