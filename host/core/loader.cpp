#include "host/core/loader.hpp"

#include <dlfcn.h>

#include <boost/dll/shared_library.hpp>
#include <mutex>

#include "host/core/spelling.hpp"
#include "host/core/validator.hpp"

namespace envhost::host {
namespace {

namespace fs = std::filesystem;
namespace dll = boost::dll;

constexpr const char* entry_symbol = "envhost_plugin_entry";

const dll::shared_library& library_at(const fs::path& file) {
  static std::mutex mutex;
  // Never destroyed: a plugin's threads and exit handlers may outlast any owner.
  static auto& libraries = *new std::map<fs::path, dll::shared_library>;
  const std::scoped_lock lock{mutex};
  dll::shared_library& library = libraries[file];
  if (!library.is_loaded()) {
    std::error_code problem;
    library.load(file, dll::load_mode::rtld_now | dll::load_mode::rtld_local, problem);
    if (problem) {
      const char* reason = ::dlerror();  // NOLINT(concurrency-mt-unsafe): per thread in glibc
      throw Error{Code::unsupported, in_quotes(file.native()) + " cannot be loaded as a plugin: " +
                                         (reason != nullptr ? reason : problem.message())};
    }
  }
  return library;
}

// Says what is wrong with the manifest, or returns "" if it is valid.
std::string manifest_problem(const envhost_plugin* plugin, const std::string& name) {
  if (plugin == nullptr || !ENVHOST_HAS_FIELD(envhost_plugin, plugin, abi_minor)) {
    return "gave no manifest";
  }
  if (plugin->abi_major != ENVHOST_ABI_MAJOR) {
    return "was built for plugin ABI " + std::to_string(plugin->abi_major) + '.' +
           std::to_string(plugin->abi_minor) + ", but this envhost has ABI " +
           std::to_string(ENVHOST_ABI_MAJOR) + '.' + std::to_string(ENVHOST_ABI_MINOR) +
           "; rebuild it with this release's SDK";
  }
  if (!ENVHOST_HAS_FIELD(envhost_plugin, plugin, open)) {
    return "has a manifest that is too short; set struct_size to sizeof(envhost_plugin)";
  }
  if (plugin->name == nullptr || plugin->version == nullptr || plugin->open == nullptr) {
    return "has a manifest without a name, a version or an open function";
  }
  if (plugin->kind != ENVHOST_KIND_BACKEND && plugin->kind != ENVHOST_KIND_MIDDLEWARE) {
    return "is neither a backend nor a middleware";
  }
  if (plugin->name != name) {
    return "holds the plugin " + in_quotes(plugin->name) + "; name the file after it";
  }
  return {};
}

}  // namespace

std::map<std::string, fs::path> installed_plugins(const Folders& folders) {
  std::map<std::string, fs::path> files;
  for (const fs::path& folder : folders) {
    std::error_code missing;
    for (const fs::directory_entry& entry : fs::directory_iterator{folder, missing}) {
      if (entry.path().extension() == ".so") {
        files.emplace(entry.path().stem(), entry.path());
      }
    }
  }
  return files;
}

fs::path find_plugin(const std::string& name, const Folders& folders) {
  if (name.find_first_of(std::string_view{"/\0", 2}) != std::string::npos) {
    throw Error{Code::invalid_argument,
                in_quotes(name) +
                    " is a path; give the plugin's name, and add its folder to "
                    "plugin_path"};
  }
  Names searched;
  for (const fs::path& folder : folders) {
    std::error_code missing;
    if (fs::path file = folder / (name + ".so"); fs::exists(file, missing)) {
      return file;
    }
    searched.push_back(folder);
  }
  Names known;
  for (const auto& installed : installed_plugins(folders)) {
    known.push_back(installed.first);
  }
  const std::string hint = suggestion(name, known, "the plugins there are");
  throw Error{Code::not_found, "there is no plugin " + in_quotes(name) + " in " + joined(searched) +
                                   hint + (hint.ends_with('?') ? "" : ".") +
                                   " If it is elsewhere, add its folder to plugin_path"};
}

const envhost_plugin& load_plugin(const fs::path& file) {
  const dll::shared_library& library = library_at(file);
  if (!library.has(entry_symbol)) {
    throw Error{Code::unsupported, in_quotes(file.native()) +
                                       " is a library but no plugin: it does not export " +
                                       entry_symbol};
  }
  const envhost_plugin* plugin = library.get<const envhost_plugin*()>(entry_symbol)();
  if (const std::string problem = manifest_problem(plugin, file.stem()); !problem.empty()) {
    throw Error{Code::unsupported, in_quotes(file.native()) + ' ' + problem};
  }
  check_schema(settings_schema_of(*plugin),
               "the settings schema of the plugin " + in_quotes(plugin->name));
  return *plugin;
}

json::object settings_schema_of(const envhost_plugin& plugin) {
  try {
    return parse_object(plugin.settings_schema != nullptr
                            ? plugin.settings_schema
                            : R"({"type": "object", "additionalProperties": false})");
  } catch (const Error& error) {
    throw Error{Code::unsupported, "the settings schema of the plugin " + in_quotes(plugin.name) +
                                       " is broken: " + error.what()};
  }
}

}  // namespace envhost::host
