#include "api/authenticator.hpp"

#include <thread>

#include "api/config_file.hpp"
#include "samples.hpp"

using namespace envhost;
using namespace envhost::kubernetes;
using namespace envhost::test;

namespace {

// Nothing here connects.
struct User : Files {
  KubeContext context(const std::string& user, const std::string& more = "") const {
    return {{read_yaml_file(write("c", "server: https://127.0.0.1:1\n" + more)), path("c"), "c"},
            {read_yaml_file(write("u", user)), path("u"), "u"}};
  }

  static Authenticator authenticator(const KubeContext& chosen) {
    return {chosen, Endpoint{chosen.cluster}};
  }

  // Its token is the number of its runs.
  KubeContext with_plugin(const std::string& more_status, const std::string& first = "") const {
    write("plugin", first + "\ncd " + folder.path() + R"(; echo >> runs
printf '{"apiVersion": "client.authentication.k8s.io/v1", "status": {"token": "%s"%s}}' \
  $(wc -l < runs) ')" + more_status +
                        "'");
    return context("exec: {apiVersion: client.authentication.k8s.io/v1, command: sh, args: [" +
                   path("plugin") + "]}");
  }
};

std::string header_of(Authenticator& authenticator, const Session* refused = nullptr) {
  return authenticator.session(-1, refused)->credential.authorization;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(authentication, User)

BOOST_AUTO_TEST_CASE(a_token_file_wins_and_is_read_again_after_a_refusal) {
  write("token", "old\n");
  Authenticator user = authenticator(context("{token: unused, tokenFile: token}"));
  const auto first = user.session(-1);
  write("token", "new\r\n");
  BOOST_TEST(first->credential.authorization == "Bearer old");
  BOOST_TEST(first->credential.expiry.has_value());
  BOOST_TEST(header_of(user, first.get()) == "Bearer new");
}

BOOST_AUTO_TEST_CASE(the_last_token_serves_while_its_file_is_empty_or_missing) {
  write("token", "old");
  Authenticator user = authenticator(context("tokenFile: token"));
  write("token", "");
  BOOST_TEST(header_of(user, user.session(-1).get()) == "Bearer old");
  Authenticator with_both = authenticator(context("{token: written, tokenFile: token}"));
  BOOST_TEST(header_of(with_both) == "Bearer written");
  std::filesystem::remove(path("token"));
  BOOST_TEST(header_of(user, user.session(-1).get()) == "Bearer old");
  write("token", "new");
  BOOST_TEST(header_of(user, user.session(-1).get()) == "Bearer new");
}

BOOST_AUTO_TEST_CASE(many_threads_share_one_run_of_a_plugin_and_one_after_a_refusal) {
  Authenticator user = authenticator(with_plugin(""));
  BOOST_TEST(!std::filesystem::exists(path("runs")));
  std::shared_ptr<const Session> refused;
  for (const char* expected : {"Bearer 1", "Bearer 2"}) {
    std::vector<std::jthread> threads(8);
    for (std::jthread& thread : threads) {
      thread = std::jthread{[&] { user.session(-1, refused.get()); }};
    }
    threads.clear();
    BOOST_TEST(header_of(user) == expected);
    refused = user.session(-1);
  }
}

BOOST_AUTO_TEST_CASE(a_plugin_runs_again_only_when_its_credential_has_expired) {
  Authenticator lasting =
      authenticator(with_plugin(R"(, "expirationTimestamp": "9999-01-01T00:00:00Z")"));
  BOOST_TEST(header_of(lasting) == "Bearer 1");
  BOOST_TEST(header_of(lasting) == "Bearer 1");
  Authenticator stale =
      authenticator(with_plugin(R"(, "expirationTimestamp": "2001-09-09T03:46:40.5+02:00")"));
  BOOST_TEST(header_of(stale) == "Bearer 2");
  BOOST_TEST(header_of(stale) == "Bearer 3");
  BOOST_TEST(std::chrono::system_clock::to_time_t(stale.session(-1)->credential.expiry.value()) ==
             1'000'000'000);
}

BOOST_AUTO_TEST_CASE(a_plugin_that_hangs_is_ended) {
  const KubeContext chosen = with_plugin("", "sleep 600");
  const CredentialPlugin plugin{chosen, Endpoint{chosen.cluster}};
  check_says(error_of([&] { (void)plugin.run(-1, 20); }), "took too long");
  const Flag cancel;
  cancel.raise();
  check_says(error_of([&] { authenticator(chosen).session(cancel.fd()); }), "cancelled");
}

BOOST_AUTO_TEST_CASE(a_plugins_bad_answer_is_explained_and_never_quoted) {
  for (const auto& one :
       {std::pair{"echo SECRET; echo log in first >&2; exit 3", "exited with 3: log in first"},
        {"echo SECRET; exit", "printed no ExecCredential"},
        {R"(echo '{"status": {"token": "SECRET"}}'; exit)", "did not answer in"}}) {
    const std::string message =
        error_of([&] { authenticator(with_plugin("", one.first)).session(-1); });
    check_says(message, one.second);
    BOOST_TEST(message.find("SECRET") == std::string::npos);
  }
  check_says(error_of([&] { authenticator(with_plugin(R"(, "clientKeyData": "k")")).session(-1); }),
             "certificate with its key");
}

BOOST_AUTO_TEST_CASE(settings_that_cannot_work_are_explained_and_never_quoted) {
  for (const auto& one : std::vector<std::array<std::string, 3>>{
           {"auth-provider: {name: oidc, config: {id-token: SECRET}}", "", "use an exec plugin"},
           {"{token: SECRET, password: SECRET}", "", "remove one"},
           {"token: [SECRET]", "", "token must hold text"},
           {"client-certificate-data: SECRET", "", "needs client-key"},
           {"{client-certificate-data: YQ==, client-key-data: SECRET!}", "", "not base64"},
           {"as-groups: [admins]", "", "need a user's name"},
           {"exec: {command: sh, apiVersion: v1alpha1}", "", "apiVersion must be"},
           {"", "server: https://me:SECRET@127.0.0.1:1", "move them to the user"},
           {"", "server: 127.0.0.1:1", "must be a URL"},
           {"", "proxy-url: ftp://me:SECRET@127.0.0.1:1", "proxy-url must start"},
           {"", "certificate-authority-data: YQ==", "no certificate in PEM"}}) {
    const std::string message = error_of([&] { authenticator(context(one[0], one[1])); });
    check_says(message, one[2]);
    BOOST_TEST(message.find("SECRET") == std::string::npos);
  }
}

BOOST_AUTO_TEST_SUITE_END()
