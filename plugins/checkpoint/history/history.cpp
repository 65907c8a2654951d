#include "history/history.hpp"

#include <envhost/operations/environment.hpp>

#include "history/retention.hpp"
#include "paths/real_path.hpp"
#include "wire/machine.hpp"

namespace envhost::checkpoint {
namespace {

// Each takes a descriptor. A client over HTTP often goes without saying so.
constexpr std::size_t most_clients = 8;
constexpr std::string_view machine_note = "machine";

StoreOptions store_options(const Setup& setup, const Settings& settings,
                           const std::string& workspace) {
  const bool is_default = !setup.lasting && !setup.settings.contains("store");
  const std::filesystem::path path = settings.store.value();
  return {.path = path,
          .workspace = workspace,
          .all_workspaces =
              is_default ? std::optional{path.parent_path().parent_path().native()} : std::nullopt,
          .warn = [&setup](const std::string& message) { setup.log(LogLevel::warning, message); }};
}

// A history that began with the workspace alone goes on so, unless the settings say otherwise.
std::unique_ptr<Image> image_if_covered(const Setup& setup, const Settings& settings,
                                        const Store& store) {
  if (settings.scope ? settings.scope == Coverage::workspace
                     : !setup.lasting || (store.has_note("log") && !store.has_note(machine_note))) {
    return nullptr;
  }
  try {
    call_layer(*setup.next, Call{}.nested(wire::CoverMachine{}));
  } catch (const Error& error) {
    if (!settings.scope) {
      return nullptr;
    }
    throw error.code() != Code::unsupported
        ? error
        : Error{Code::invalid_argument,
                "scope = \"machine\" needs a container or pod that envhost makes from an image; "
                "remove the setting, or give [docker] or [kubernetes] an image"};
  }
  return std::make_unique<Image>();
}

}  // namespace

History::History(const Setup& setup, Settings settings)
    : setup_{setup},
      workspace_{real_path(setup.workspace)},
      settings_{completed(std::move(settings), setup, workspace_)},
      store_{open_git_store(store_options(setup, settings_, workspace_))},
      image_{image_if_covered(setup, settings_, *store_)},
      recorder_{setup, settings_, image_.get()} {}

std::unique_ptr<Transaction> History::begin(const RemoteWorkspace& workspace) {
  if (!workspace_accepted_) {
    check_workspace(workspace_, settings_);
    workspace_accepted_ = true;
  }
  std::unique_ptr<Transaction> store = store_->begin([&] {
    workspace.throw_if_cancelled();
    if (const std::optional<Progress> progress = recorder_.capturer().progress()) {
      workspace.report(*progress);
    }
  });
  if (image_) {
    if (!store_->has_note(machine_note)) {
      store->write_note(machine_note, "", /*sync=*/true);
    }
    store->fetch_from_image = [this, &open = *store, workspace](std::span<ImageFile> files) {
      image_->fetch(open, workspace, files);
    };
  }
  return store;
}

ChangeView History::view_for(const Call& call,
                             std::optional<std::vector<std::string>> paths) const {
  const RemoteWorkspace workspace = workspace_for(call);
  if (paths &&
      std::ranges::any_of(*paths, [](const std::string& path) { return path.starts_with('/'); })) {
    const std::string inside = workspace.call(EnvironmentStatus{}).workspace;
    for (std::string& path : *paths) {
      if (!inside.empty() && (path + '/').starts_with(inside + '/')) {
        path.replace(0, inside.size(), ".");
      } else if (image_ && path.starts_with('/') &&
                 (workspace_.empty() || !lies_in(path, workspace_))) {
        path = stored_path(std::filesystem::path{path}.lexically_normal().native());
      }
    }
  }
  ChangeView view{PathFilter{paths, workspace_}, PathHiding{workspace}};
  view.hiding.check(view.filter);
  return view;
}

void History::note_client(Transaction& store, const Call& call) {
  const std::string_view client = text_at(call.context.object(), "client");
  if (!client.empty() &&
      std::ranges::none_of(clients_, [&](const auto& known) { return known.first == client; })) {
    clients_.emplace_back(client, store.hold(key_of_client(client)));
    if (clients_.size() > most_clients) {
      clients_.pop_front();
    }
  }
}

void History::maintain(Transaction& store) {
  const bool has_grown = store.added() > 0;
  try {
    if (needs_clean_up(store, settings_, has_grown)) {
      Capturer& capturer = recorder_.capturer();
      const bool is_current = recorder_.head_if_in_step(store).has_value();
      if (!clean_up(store, settings_, recorder_.site())) {
        capturer.recover_from_damage(store);
      } else if (is_current) {
        capturer.follow_generation(store);
      }
    }
    if (has_grown && store.needs_compacting()) {
      compact_later();
    }
  } catch (...) {
    setup_.log(LogLevel::warning,
               std::string{"cannot clean up the checkpoint store: "} + current_error().what());
  }
}

// The caller's transaction keeps two threads from getting here at once.
void History::compact_later() {
  if (!is_compacting_.exchange(true)) {
    compactor_ = std::jthread{[this] {
      try {
        store_->begin([] {})->compact();
      } catch (...) {
        setup_.log(LogLevel::warning,
                   std::string{"cannot merge the store's packs: "} + current_error().what());
      }
      is_compacting_ = false;
    }};
  }
}

void History::finish() {
  if (compactor_.joinable()) {
    compactor_.join();
  }
}

}  // namespace envhost::checkpoint
