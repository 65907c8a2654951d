// The pipelines that a server's clients may choose from.
#pragma once

#include <map>

#include "host/core/environment.hpp"

namespace envhost::host::service {

inline constexpr std::string_view default_name = "default";

struct Offer {
  std::string name;
  Pipeline pipeline;
  std::vector<Description> operations;
  Traits traits;
  std::int64_t warm = 0;  // the size of its pool

  // Whether each environment works in a folder that the server makes.
  [[nodiscard]] bool gives_own_folder() const {
    return pipeline.workspace_is_folder && pipeline.binding != Binding::place;
  }

  // Whether two environments could share files without knowing. Such a pipeline serves only one.
  [[nodiscard]] bool serves_one() const {
    return pipeline.binding != Binding::none || !(traits.own_files || gives_own_folder());
  }
};

// It never changes, so any thread may read it.
class Catalogue {
 public:
  // Loads and tries each pipeline, so that a mistake in any shows at the start.
  explicit Catalogue(const PipelineChoice& choice);

  // Throws not_found, naming those that there are.
  [[nodiscard]] const Offer& at(std::string_view name) const;
  [[nodiscard]] const Offer* find(std::string_view name) const;
  [[nodiscard]] const std::map<std::string, Offer, std::less<>>& all() const { return offers_; }
  // With "default".
  [[nodiscard]] std::vector<std::string> names() const;

 private:
  void add(const std::string& name, PipelineChoice choice);

  std::map<std::string, Offer, std::less<>> offers_;
  std::string default_;
};

// If the settings have a [server] table or a warm pool, throws what a server would at its start.
void check_server_settings(const PipelineChoice& choice);

}  // namespace envhost::host::service
