#include "api/kubeconfig.hpp"

#include "api/config_file.hpp"
#include "samples.hpp"

using namespace envhost;
using namespace envhost::kubernetes;
using namespace envhost::test;

namespace {

struct TwoFiles : Files {
  ProcessEnvironment environment{.kubeconfig_list = path("missing") + "::" + write("a/config", R"(
contexts: [{name: one, context: {cluster: shared, user: bob}}]
clusters: [{name: shared, cluster: {server: first, certificate-authority: ../ca.crt}}]
)") + ':' + write("b/config", R"(
current-context: one
contexts:
- {name: one, context: {cluster: other, namespace: hidden}}
- {name: two, context: {cluster: other, namespace: team}}
- {name: broken, context: {cluster: other, user: carol}}
clusters:
- {name: shared, cluster: {server: second, proxy-url: hidden}}
- {name: other, cluster: {server: third}}
users: [{name: bob, user: {tokenFile: token, client-key: /keys/link/../bob}}]
)") + ':' + write("c/config", "current-context: two"),
                                 .account_folder = path("account")};

  void enter_pod() {
    write("account/token", "secret");
    write("account/ca.crt", "");
    write("account/namespace", "own\n");
    environment.service_host = "::1";
    environment.service_port = "443";
  }

  [[nodiscard]] std::string error_for(const ClusterSelector& selector) const {
    return error_of([&] { choose_context(selector, environment); });
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(kubeconfig, TwoFiles)

BOOST_AUTO_TEST_CASE(the_first_file_to_define_a_name_gives_the_whole_entry) {
  const KubeContext context = choose_context({}, environment);
  BOOST_TEST(context.cluster.text("server") == "first");
  BOOST_TEST(!context.cluster.has("proxy-url"));
  BOOST_TEST(context.namespace_name == "default");
}

BOOST_AUTO_TEST_CASE(a_relative_path_starts_at_the_file_that_holds_it) {
  const KubeContext context = choose_context({}, environment);
  BOOST_TEST(context.cluster.path("certificate-authority") == path("ca.crt"));
  BOOST_TEST(context.user.path("tokenFile") == path("b/token"));
  BOOST_TEST(context.user.path("client-key") == "/keys/link/../bob");
}

BOOST_AUTO_TEST_CASE(settings_choose_the_file_the_context_and_the_namespace) {
  BOOST_TEST(choose_context({.kubeconfig = path("b/config")}, environment).namespace_name ==
             "hidden");
  BOOST_TEST(choose_context({.context = "two"}, environment).namespace_name == "team");
  BOOST_TEST(
      choose_context({.context = "two", .namespace_name = "x"}, environment).namespace_name == "x");
}

BOOST_AUTO_TEST_CASE(the_home_folder_counts_only_without_a_list) {
  std::filesystem::rename(path("b"), path(".kube"));
  BOOST_TEST(choose_context({}, {.home = folder.path()}).namespace_name == "hidden");
  environment = {.kubeconfig_list = path("missing"), .home = folder.path()};
  check_says(error_for({}), "no kubeconfig found at " + path("missing"));
}

BOOST_AUTO_TEST_CASE(a_pod_uses_its_service_account_when_no_context_is_chosen) {
  enter_pod();
  BOOST_TEST(choose_context({}, environment).cluster.text("server") == "first");
  BOOST_TEST(choose_context({}, environment).namespace_name == "own");
  environment.kubeconfig_list = "";
  const KubeContext context = choose_context({}, environment);
  BOOST_TEST(context.cluster.text("server") == "https://[::1]:443");
  BOOST_TEST(context.cluster.path("certificate-authority") == path("account/ca.crt"));
  BOOST_TEST(context.user.path("tokenFile") == path("account/token"));
  check_says(error_for({.kubeconfig = path("missing")}), "no kubeconfig found");
}

BOOST_AUTO_TEST_CASE(a_name_that_leads_nowhere_is_answered_with_those_that_exist) {
  check_says(error_for({.context = "tow"}), R"(defined: "broken", "one", "two")");
  check_says(error_for({.context = "broken"}), R"(no user "carol")");
  check_says(error_for({.kubeconfig = path("a/config")}), "no current-context");
  check_says(error_for({.kubeconfig = write("d", "users: [{name: a}, {name: a}]")}), "twice");
  check_says(error_for({.kubeconfig = write("d", "users: {a: b}")}), "users must be a list");
}

BOOST_AUTO_TEST_CASE(yaml_has_the_types_and_merges_that_kubernetes_gives_it) {
  const json::object read = read_yaml_file(write("pod", R"(
numbers: [0644, 0x10, -3, 1_000, 0.5, 1e3]
flags: [yes, Off, ~]
texts: ["1", 'true', "null", !!str 5, 100m, 1.2.3, nan, inf]
base: &base {a: 1, b: 2}
merged: {b: 3, <<: *base}
)"));
  BOOST_TEST(read == parse_object(R"({"numbers": [420, 16, -3, 1000, 0.5, 1e3],
    "flags": [true, false, null], "texts": ["1", "true", "null", "5", "100m", "1.2.3", "nan", "inf"],
    "base": {"a": 1, "b": 2}, "merged": {"a": 1, "b": 3}})"));
  BOOST_TEST(read_yaml_file(write("empty", "# nothing\n")).empty());
}

BOOST_AUTO_TEST_CASE(yaml_that_is_broken_or_endless_is_refused) {
  std::string bomb = "a: &a " + std::string(100'000, 'x') + '\n';
  for (char name = 'b'; name < 'z'; ++name) {
    const auto last = static_cast<char>(name - 1);
    bomb += std::string{name} + ": &" + name + " [*" + last + ", *" + last + "]\n";
  }
  for (const auto& one : {std::pair<std::string, std::string>{"a: 1\nb: c: d\n", "bad:2: "},
                          {"- a", "expected keys"},
                          {"a: &a [*a]", "64 deep"},
                          {"a: " + std::string(100'000, '['), "cannot read this YAML"},
                          {bomb, "64 MiB"}}) {
    check_says(error_of([&] { read_yaml_file(write("bad", one.first)); }), one.second);
  }
}

BOOST_AUTO_TEST_SUITE_END()
