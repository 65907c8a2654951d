// How a fleet makes environments.
#include "lib/trees/trees.hpp"
#include "paths/real_path.hpp"
#include "server/fleet/fleet.hpp"
#include "server/fleet/start_command.hpp"
#include "server/fleet/warm_pool.hpp"
#include "text/random_id.hpp"
#include "text/timestamp.hpp"

namespace envhost::server {
namespace {

constexpr std::size_t id_digits = 20;

Contents seed_of(const CatalogueEntry& entry) {
  const host::Pipeline& pipeline = entry.pipeline;
  const bool has_seed =
      entry.gives_own_folder() && pipeline.workspace_is_chosen && fs::exists(pipeline.workspace);
  if (!has_seed) {
    return {};
  }
  Contents seed{pipeline.workspace};
  // Commands see a folder by its real path, so that is the one which an install has written down.
  seed.come_from(real_path(pipeline.workspace), pipeline.workspace);
  return seed;
}

bool takes_checkpoints(const CatalogueEntry& entry) {
  return std::ranges::count(entry.operations, ListCheckpoints::about.name, &Description::name) > 0;
}

// Whether a warm environment has neither seed files nor a first checkpoint. Files imported later
// would mix with the seed, and an undo would go back to that checkpoint.
bool spares_are_empty(const CatalogueEntry& entry) {
  return !seed_of(entry).folder() && !takes_checkpoints(entry);
}

// A fork has its source's settings already, and its image may be one that no name leads to now.
json::object resolve_for(const ServedEnvironment& served, const Contents& contents, int cancel_fd) {
  const CatalogueEntry& entry = *served.catalogue_entry();
  const Record record = served.record();
  wire::ResolveOptions request = contents.origin();
  static_cast<wire::MachineOptions&>(request) = from_object<wire::MachineOptions>(record.options);
  request.has_files = contents.folder().has_value();
  request.is_checkpointed = takes_checkpoints(entry);
  if (!entry.takes_options && !(record.options.empty() && record.env.empty())) {
    wire::refuse_option(true, record.options.empty() ? "env" : record.options.begin()->key_c_str());
  }
  const bool has_question = entry.resolves_each || request.original_path || !record.options.empty();
  if (!entry.takes_options || !has_question || record.resolved.contains("image")) {
    return {};
  }
  return host::object_at(
      entry.ask_backend(Call{.cancel_fd = cancel_fd}.nested(request), record.settings), "settings");
}

}  // namespace

Record model_for_fork(const ServedEnvironment::Use& source, const CatalogueEntry& destination) {
  const Record record = source.served().record();
  Record model{.forked_from = record.id};
  if (record.pipeline == destination.name &&
      record.backend == destination.pipeline.backend_name()) {
    model.settings = record.settings;
    model.resolved = record.resolved;
    model.options = record.options;
    if (source.served().catalogue_entry()->takes_options) {
      wire::ResolveOptions question;
      question.is_for_fork = true;
      const Result pins = source->call_directly(Call{}.nested(question), Depth::backend);
      for (const auto& pin : host::object_at(pins.object(), "settings")) {
        model.resolved[pin.key()] = pin.value();
      }
    }
  } else if (source.served().is_made_offline()) {
    if (!destination.traits.offline_settings) {
      throw Error{Code::unsupported, "this environment has no network, and the pipeline " +
                                         in_quotes(destination.name) +
                                         " cannot keep it so; fork it onto another"};
    }
    model.settings = *destination.traits.offline_settings;
  }
  model.env = record.env;
  model.labels = record.labels;
  model.tenant = record.tenant;
  model.timeout_ms = record.timeout_ms;
  model.public_ports = record.public_ports;
  return model;
}

Record Fleet::new_record(const CatalogueEntry& entry, std::string id, Record model) {
  model.id = std::move(id);
  model.pipeline = entry.name;
  model.backend = entry.pipeline.backend_name();
  model.created = timestamp(wall_time());
  return model;
}

// The caller holds the lock.
void Fleet::check_room(const CatalogueEntry& entry, std::int64_t count, bool is_default) const {
  const auto taken = sizes_.find(entry.name);
  if (entry.serves_one() && count + (taken != sizes_.end() ? taken->second : 0) > 1) {
    throw Error{Code::busy, "the pipeline " + in_quotes(entry.name) +
                                (entry.pipeline.binding != Binding::none
                                     ? " names one container, service or sandbox"
                                     : " has a backend that does not declare ownFiles") +
                                ", so it serves one environment at a time; use or delete that one"};
  }
  if (!is_default && size_ + count > settings_.max_environments) {
    throw Error{Code::busy, "this server has " + std::to_string(size_) + " of at most " +
                                std::to_string(settings_.max_environments) +
                                " environments; delete some, or raise [server] max_environments " +
                                "and its limit of open files"};
  }
}

// Gathers the request's contents early if they decide whether the pool can be used.
std::vector<Served> Fleet::take_warm(const CreateRequest& request,
                                     std::optional<Contents>& contents) {
  const std::shared_ptr<WarmPool> pool = pool_of(request.entry);
  const Record& model = request.model;
  if (!pool || !model.settings.empty() || !model.options.empty() || !model.env.empty() ||
      (request.contents && !spares_are_empty(request.entry))) {
    return {};
  }
  {
    const std::scoped_lock lock{mutex_};
    check_room(request.entry, request.count, /*is_default=*/false);
  }
  // A backend takes in a folder only as it starts, which a warm one has already done.
  if (request.contents && contents.emplace(request.contents()).folder()) {
    return {};
  }
  return pool->take(request.count);
}

// Claims the spare environments in `fresh`, and adds new ones up to the requested count.
void Fleet::reserve(const CreateRequest& request, std::vector<Served>& fresh) {
  std::vector<Record> records;
  for (std::size_t index = 0; std::cmp_less(index, request.count); ++index) {
    Record& record = records.emplace_back(
        new_record(request.entry, index < fresh.size() ? fresh[index]->id() : random_id(id_digits),
                   request.model));
    record.notes = request.notes ? request.notes() : json::object{};
  }
  const std::scoped_lock lock{mutex_};
  check_room(request.entry, request.count, /*is_default=*/false);
  budget_.require_room((request.count - std::ssize(fresh)) * request.entry.traits.descriptors);
  for (std::size_t index = 0; index < records.size(); ++index) {
    if (index < fresh.size()) {
      fresh[index]->claim(records[index]);
      ++size_;
    } else {
      fresh.push_back(adopt(records[index], folder_.environment(records[index].id)));
    }
  }
  provider_.note_change();
}

void Fleet::create_folders(std::span<const Served> fresh, const Contents& contents,
                           int cancel_fd) const {
  std::optional<fs::path> original = contents.folder();
  const json::object resolved =
      fresh.empty() ? json::object{} : resolve_for(*fresh[0], contents, cancel_fd);
  for (const Served& served : fresh) {
    const EnvironmentFolder folder = folder_.environment(served->id());
    served->add_resolved(resolved);
    folder.begin(served->record());
    if (original) {
      copy_tree({.from = *original,
                 .to = folder.workspace(),
                 .left_out = folder_.path().parent_path(),
                 .cancel_fd = cancel_fd});
      // Later forks copy this copy, since the original may be changing.
      original = folder.workspace();
    } else if (served->catalogue_entry()->gives_own_folder()) {
      fs::create_directory(folder.workspace());
    }
  }
}

// These pass through the middleware, as any client's calls do.
void Fleet::start_programs(Environment& environment, const CreateRequest& request) const {
  run_start_command(settings_, catalogue(), request.entry.name, environment, request.cancel_fd);
  for (wire::Restart restart : request.restarts) {
    environment.call({.operation = StartProcess::about.name,
                      .arguments = to_object(restart.request),
                      .context = {.user = restart.user},
                      .cancel_fd = request.cancel_fd});
  }
}

// The first `warm` environments in `fresh` have started already.
void Fleet::fill(const std::vector<Served>& fresh, std::size_t warm, const Contents& contents,
                 const CreateRequest& request) {
  const int cancel_fd = request.cancel_fd;
  create_folders(std::span{fresh}.subspan(warm), contents, cancel_fd);
  for_each_in_parallel(fresh, [&](const Served& served) {
    const ServedEnvironment::Use use{served, [] {}};
    if (!request.network.empty()) {
      use->call({.operation = SetNetworkRules::about.name, .arguments = request.network});
    }
    start_backend(*use, cancel_fd);
    contents.import_into(*use, cancel_fd);
    start_programs(*use, request);
    if (const std::optional<std::int64_t>& timeout = request.model.timeout_ms) {
      served->update_record([&](Record& record) { record.end_ms = now_ms() + *timeout; });
      has_timeouts_ = true;
    }
  });
  // Stop if the client has gone, since it would never learn the ids of these environments.
  Call{.cancel_fd = cancel_fd}.throw_if_cancelled();
  for (std::size_t index = 0; index < fresh.size(); ++index) {
    const EnvironmentFolder folder = folder_.environment(fresh[index]->id());
    index < warm ? folder.commit_as(fresh[index]->record()) : folder.commit();
  }
}

// A spare's record stays unfinished until it is claimed, so the next server clears the spare away.
Served Fleet::make_spare(const CatalogueEntry& entry, int cancel_fd) {
  const Record record = new_record(entry, random_id(id_digits));
  const EnvironmentFolder folder = folder_.environment(record.id);
  std::unique_lock lock{mutex_};
  budget_.require_room(entry.traits.descriptors, /*is_for_pool=*/true);
  Served served = adopt(record, folder, Ownership::spare);
  lock.unlock();
  try {
    create_folders({&served, 1}, seed_of(entry), cancel_fd);
    folder.sync_entry();
    warm_up(served, cancel_fd);
  } catch (...) {
    discard(served);
    throw;
  }
  return served;
}

std::vector<Served> Fleet::create(const CreateRequest& request) {
  if (request.contents &&
      (request.entry.pipeline.binding == Binding::place || !request.entry.traits.own_files)) {
    throw Error{Code::unsupported,
                "the pipeline " + in_quotes(request.entry.name) +
                    " works on one set of files, which a fork would overwrite; name another as "
                    "\"pipeline\", whose backend declares ownFiles"};
  }
  std::optional<Contents> contents;
  std::vector<Served> fresh = take_warm(request, contents);
  const std::size_t warm = fresh.size();
  try {
    reserve(request, fresh);
    if (!contents) {
      contents = request.contents ? request.contents() : seed_of(request.entry);
    }
    fill(fresh, warm, *contents, request);
  } catch (...) {
    for_each_in_parallel(fresh, [this](const Served& served) { discard(served); });
    throw;
  }
  std::ranges::sort(fresh, {},
                    [](const Served& one) { return std::pair{one->summary().created, one->id()}; });
  for (const Served& served : fresh) {
    {
      const std::scoped_lock lock{mutex_};
      listed_.emplace(served->id(), served);
    }
    json::object fields{{"pipeline", request.entry.name}};
    if (request.model.forked_from) {
      fields["forkedFrom"] = *request.model.forked_from;
    }
    announce("environment_created", *served, fields);
  }
  return fresh;
}

}  // namespace envhost::server
