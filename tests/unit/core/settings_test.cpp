#include "scratch_settings.hpp"

namespace envhost::host {
namespace {

std::string mirror(const std::string& table) { return "pipeline = ['mirror']\n[mirror]\n" + table; }

}  // namespace

BOOST_FIXTURE_TEST_SUITE(settings, ScratchSettings)

BOOST_AUTO_TEST_CASE(a_mistake_names_its_file_line_and_key) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {mirror("\nimgae = 'x'"), R"(:4: [mirror] has no key "imgae"; did you mean "image"?)"},
      {mirror("zzz = 1"), R"(:3: [mirror] has no key "zzz"; its keys are workspace, image)"},
      {mirror("cpus = '2'"), R"(:3: "mirror.cpus" must be a whole number)"},
      {mirror("cpus = 9"), R"(:3: "mirror.cpus" must be at most 8)"},
      {mirror("encoding = 'txet'"), R"(is not allowed; did you mean "text"?)"},
      {mirror("shared = [\n'a',\n3]"), R"(:5: "mirror.shared[1]" must be a string)"},
      {mirror("image = 2024-01-01"), R"(:3: "mirror.image" cannot be a date)"},
      {mirror("workspace = ''"), R"(:3: "mirror.workspace": a path cannot be empty)"},
      {mirror("image = '${ENVHOST_UNSET}'"), "variable ENVHOST_UNSET is not set"},
      {mirror("image = '${OPEN'"), R"(:3: "mirror.image": write a variable as ${NAME})"},
      {mirror("image =\u00A0'x'"), "has a no-break space"},
      {mirror("image = \u201Cx\u201D"), "has curly quotes"},
      {"# settings\rpipeline = ['mirror']\r", "not CR alone"},
      {mirror("image = "), ":3: not valid TOML"},
      {mirror("image = '\xE9'"), ":3: this is not UTF-8"},
      {"pipeline = ['mirror']\n[mirorr]", R"(:2: "mirorr" is neither a top-level key nor a)"},
      {"pipelin = ['mirror']", R"(did you mean "pipeline"?)"},
      {"pipeline = ['mirror']\nmirror = 3", R"(:2: "mirror" must be a table)"},
      {"pipeline = 'mirror'", R"(:1: "pipeline" must be an array)"},
      {"pipeline = []", ":1: pipeline is empty"},
      {"pipeline = ['outer']", R"("outer" is a middleware; a pipeline must end in exactly one)"},
      {"pipeline = ['plain', 'mirror']", R"("plain" is a backend but is not last)"},
      {"pipeline = ['outer',\n'outer', 'mirror']", R"(:2: pipeline: "outer" is listed twice)"},
      {"pipeline = ['../plugins/mirror']", "is a path; give the plugin's name"},
      {"pipeline = ['miror']", test_library_dir().string() + R"(/plugins; did you mean "mirror"?)"},
      {"pipeline = ['future']", "built for plugin ABI 2.0, but this envhost has ABI 1."},
      {"pipeline = ['stunted']", "has a manifest that is too short"},
      {"pipeline = ['mere_library']", "does not export envhost_plugin_entry"},
      {"pipeline = ['plain']\n[plain]\nx = 1", R"(:3: [plain] has no key "x")"},
      {"plugin_path = ['']", R"(:1: "plugin_path[0]": a path cannot be empty)"},
  };
  for (const auto& [toml, message] : cases) {
    const std::string failure = mistake(toml);
    BOOST_TEST(has(failure, message));
    BOOST_TEST(has(failure, (folder / "envhost.toml:").string()));
  }
}

BOOST_AUTO_TEST_CASE(a_file_that_is_no_library_is_refused) {
  const fs::path file = write("more/text.so", "just text");
  BOOST_TEST(has(mistake("plugin_path = ['more']\npipeline = ['text']"),
                 in_quotes(file.native()) + " cannot be loaded as a plugin"));
}

BOOST_AUTO_TEST_CASE(endless_nesting_is_refused) {
  const auto key_of = [](int depth) {
    std::string key = "a";
    while (--depth > 0) {
      key += ".a";
    }
    return key;
  };
  BOOST_TEST(has(mistake(key_of(10'000) + " = 1"), "nested more than 32 deep"));
  BOOST_TEST(has(mistake(key_of(400'000) + " = 1"), "may nest too deep"));
}

BOOST_AUTO_TEST_CASE(a_byte_order_mark_and_crlf_are_fine) {
  const Pipeline pipeline = load("\xEF\xBB\xBFpipeline = ['mirror']\r\n[mirror]\r\ncpus = 2\r\n");
  BOOST_TEST(pipeline.stages[0].settings.at("cpus") == 2);
}

BOOST_AUTO_TEST_CASE(paths_are_relative_to_the_file_or_home) {
  const Pipeline pipeline = load(mirror(
      "workspace = './project/'\nimage = '~/x'\nshared = ['~/a']\nvolumes = {data = './in'}"));
  const json::object& settings = pipeline.stages[0].settings;
  BOOST_TEST(pipeline.workspace == (folder / "project").string());
  BOOST_TEST(settings.at("image") == "~/x");
  BOOST_TEST(settings.at("shared").at(0) == (folder / "home/a").c_str());
  BOOST_TEST(settings.at("volumes").at((folder / "data").native()) == "./in");
}

BOOST_AUTO_TEST_CASE(the_workspace_defaults_to_the_current_directory_and_the_flag_wins) {
  BOOST_TEST(load(mirror("")).workspace == fs::current_path().string());
  choice.workspace = "sub/${literal}";
  BOOST_TEST(load(mirror("workspace = '${ENVHOST_UNSET}'")).workspace ==
             (fs::current_path() / "sub/${literal}").string());
  BOOST_TEST(has(mistake("pipeline = ['plain']"), "has no workspace setting"));
}

BOOST_AUTO_TEST_CASE(variables_expand_once_and_only_in_tables_in_use) {
  set("ENVHOST_SECRET", "hunter2 ${HOME}");
  const Pipeline pipeline = load(mirror("env = {A = '<${ENVHOST_SECRET}> $${B} $C'}\n") +
                                 "[outer]\nx = '${ENVHOST_UNSET}'\n"
                                 "[pipelines.other]\npipeline = ['outer', 'mirror']");
  BOOST_TEST(pipeline.stages[0].settings.at("env").at("A") == "<hunter2 ${HOME}> ${B} $C");
  const std::string failure = mistake(mirror("encoding = '${ENVHOST_SECRET}'"));
  BOOST_TEST(has(failure, "mirror.encoding"));
  BOOST_TEST(!has(failure, "hunter2"));
}

BOOST_AUTO_TEST_CASE(a_named_pipeline_inherits_tables_key_by_key) {
  const std::string toml = mirror("image = 'a'\ncpus = 2\nenv = {A = '1'}\n") +
                           "[pipelines.big]\npipeline = ['outer', 'mirror']\n"
                           "mirror = {cpus = 8, env = {B = '2'}}\n"
                           "[pipelines.bad]\nmirror = {cpus = 0}\n";
  choice.name = "big";
  const json::object settings = load(toml).stages.at(1).settings;
  BOOST_TEST(settings.at("image") == "a");
  BOOST_TEST(settings.at("cpus") == 8);
  BOOST_TEST(settings.at("env") == json::parse(R"({"A": "1", "B": "2"})"));
  choice.name = "bad";
  BOOST_TEST(has(mistake(toml), R"(:10: "mirror.cpus" must be at least 1)"));
  choice.name = "bgi";
  BOOST_TEST(has(mistake(toml), R"(no pipeline "bgi"; did you mean "big"?)"));
}

BOOST_AUTO_TEST_CASE(settings_come_from_the_flag_then_the_variable_then_the_config_folder) {
  const fs::path usual = write("home/.config/envhost/envhost.toml", mirror(""));
  BOOST_TEST(load_pipeline(choice).settings_file == usual);
  set("ENVHOST_CONFIG", write("variable.toml", mirror("")));
  BOOST_TEST(load_pipeline(choice).settings_file == folder / "variable.toml");
  BOOST_TEST(load(mirror("")).settings_file == folder / "envhost.toml");
  choice.settings_file = folder / "absent.toml";
  BOOST_TEST(has(failure_of([&] { load_pipeline(choice); }), "not_found: cannot read"));
}

BOOST_AUTO_TEST_CASE(plugin_folders_keep_their_order_and_skip_empty_entries) {
  set("ENVHOST_PLUGIN_PATH", ":/one::/two:");
  load("plugin_path = ['mine']\npipeline = ['plain']");
  const std::vector<fs::path> expected{folder / "mine", "/one", "/two",
                                       test_library_dir().string() + "/plugins"};
  BOOST_TEST(plugin_folders(choice) == expected, boost::test_tools::per_element());
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace envhost::host
