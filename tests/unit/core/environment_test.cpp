#include <envhost/limits.hpp>
#include <future>

#include "scratch_settings.hpp"

namespace envhost::host {
namespace {

constexpr const char* three_layers = "pipeline = ['outer', 'inner', 'mirror']\n";

struct OpenChain : ScratchSettings {
  json::object call(std::string_view operation, std::string_view arguments = "{}") {
    return environment.call({operation, parse_object(arguments)}).object();
  }

  std::string refusal(std::string_view operation, std::string_view arguments = "{}") {
    return failure_of([&] { call(operation, arguments); });
  }

  Environment environment{load(three_layers)};
};

EnvironmentOptions recording(std::vector<json::object>& events) {
  return {.on_event = [&events](const json::object& event) { events.push_back(event); }};
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(chain, OpenChain)

BOOST_AUTO_TEST_CASE(a_result_comes_back_through_the_layers_in_order) {
  BOOST_TEST(call("look").at("trail") == "<inner<outer");
}

BOOST_AUTO_TEST_CASE(layers_close_outermost_first_and_once) {
  std::vector<json::object> events;
  Environment{load(three_layers), recording(events)}.close(Closing::detach);
  BOOST_REQUIRE_EQUAL(events.size(), 4);
  BOOST_TEST(events[1].at("layer") == "outer");
  BOOST_TEST(events[2].at("layer") == "inner");
  BOOST_TEST(events[3].at("detach") == true);
}

BOOST_AUTO_TEST_CASE(a_failed_opening_says_so_and_closes_the_layers_below) {
  std::vector<json::object> events;
  const Pipeline pipeline = load(std::string{three_layers} + "inner = {fail = true}");
  BOOST_TEST(failure_of([&] { Environment{pipeline, recording(events)}; }) ==
             R"(unavailable: cannot open "inner": it was told to fail)");
  BOOST_REQUIRE_EQUAL(events.size(), 3);
  BOOST_TEST(events[0].at("status") == "initializing");
  BOOST_TEST(events[1].at("status") == "error");
  BOOST_TEST(events[1].at("environmentType") == "mirror");
  BOOST_TEST(events[2].at("layer") == "mirror");
}

BOOST_AUTO_TEST_CASE(a_plugin_in_plain_c_works_under_cpp_middleware) {
  Environment plain{load("pipeline = ['outer', 'plain']")};
  plain.prepare();
  BOOST_TEST(plain.call({"echo", {{"a", 1}}}).text() == R"({"a":1})");
}

BOOST_AUTO_TEST_CASE(a_third_partys_operation_is_offered_and_validated) {
  BOOST_REQUIRE(environment.find("nest") != nullptr);
  BOOST_TEST(refusal("nest") == R"(invalid_argument: nest needs the key "operation")");
}

BOOST_AUTO_TEST_CASE(the_mutates_flag_comes_from_the_description_whatever_a_layer_claims) {
  BOOST_TEST(call("look").at("mutates") == false);
  BOOST_TEST(call("touch").at("mutates") == true);
  BOOST_TEST(call("nest", R"({"operation": "touch"})").at("mutates") == true);
  BOOST_TEST(call("nest", R"({"operation": "undescribed"})").at("mutates") == true);
  BOOST_TEST(call("nest", R"({"operation": "batch", "claimsToMutate": true})").at("mutates") ==
             false);
}

BOOST_AUTO_TEST_CASE(unknown_and_internal_operations_are_refused) {
  BOOST_TEST(refusal("tuoch") ==
             R"(unsupported: there is no operation "tuoch"; did you mean "touch"?)");
  for (const char* name : {"batch", "describe", "prepare"}) {
    BOOST_TEST(environment.find(name) == nullptr);
    BOOST_TEST(has(refusal(name), "is internal"));
  }
}

BOOST_AUTO_TEST_CASE(arguments_are_checked_against_the_schema) {
  BOOST_TEST(has(refusal("look", R"({"line_count": 1})"), R"(did you mean "lineCount"?)"));
  BOOST_TEST(has(refusal("look", R"({"lineCount": 1.5})"), "must be a whole number"));
  BOOST_TEST(has(refusal("look", R"({"lineCount": 18446744073709551615})"), "at most 10"));
  BOOST_TEST(has(refusal("touch", R"({"user": "ann"})"), R"(has no key "user")"));
  BOOST_TEST(has(refusal("nest", R"({"operation": null})"), "needs the key"));
  BOOST_TEST(to_text(call("look", R"({"note": null, "lineCount": 5.0})").at("arguments")) ==
             R"({"lineCount":5})");
}

BOOST_AUTO_TEST_CASE(the_execution_id_and_user_move_into_the_context) {
  const json::object seen = call("look", R"({"executionId": "mine", "user": "ann"})");
  BOOST_TEST(seen.at("arguments").as_object().empty());
  BOOST_TEST(seen.at("context").at("executionId") == "mine");
  BOOST_TEST(seen.at("context").at("user") == "ann");
  BOOST_TEST(call("look").at("context").at("executionId") !=
             call("look").at("context").at("executionId"));
  BOOST_TEST(has(refusal("look", R"({"executionId": ")" + std::string(257, 'x') + "\"}"), "256"));
}

BOOST_AUTO_TEST_CASE(every_spelling_of_a_workspace_and_every_session_share_a_state_folder) {
  const auto state_of = [&](const fs::path& workspace, const char* session) {
    choice.workspace = workspace;
    Environment opened{load(three_layers), {.session = session}};
    return fs::path{text_at(opened.call({"look"}).object(), "stateDir")};
  };
  fs::create_directory(folder / "project");
  fs::create_directory_symlink("project", folder / "link");
  const fs::path state = state_of(folder / "project", "one");
  BOOST_TEST(has(state, (folder / "state/workspaces/project-").native()));
  BOOST_TEST(state.filename() == "mirror");
  BOOST_TEST(!fs::exists(folder / "state"));
  BOOST_TEST(state_of(folder / "link/", "two") == state);
  BOOST_TEST(state_of(folder / "other/project", "one") != state);
  for (const char* session : {"", ".hidden", "a/b", "a b"}) {
    BOOST_TEST(has(failure_of([&] { state_of(folder, session); }), "cannot name a session"));
  }
}

BOOST_AUTO_TEST_CASE(a_call_over_the_limit_is_busy) {
  std::atomic<std::int64_t> holding = -1;  // the first event is `initializing`
  Environment full{load("pipeline = ['mirror']"), {.on_event = [&](const json::object&) {
                     ++holding;
                     holding.notify_all();
                   }}};
  const Flag cancel;
  std::vector<std::future<Result>> calls;
  for (std::int64_t count = 0; count < limits::calls_in_flight; ++count) {
    calls.push_back(std::async(std::launch::async, [&] {
      return full.call({.operation = "hold", .cancel_fd = cancel.fd()});
    }));
    holding.wait(count);
  }
  BOOST_TEST(has(failure_of([&] { full.call({"look"}); }), "busy: 1024 calls"));
  cancel.raise();
  calls.clear();
  BOOST_CHECK_NO_THROW(full.call({"look"}));
}

BOOST_AUTO_TEST_CASE(a_waiter_gets_the_next_event_flat_and_numbered) {
  const std::int64_t first = call("wait_events").at("nextAfter").as_int64();
  auto waiting = std::async(std::launch::async, [&] {
    return environment.call({"wait_events", {{"after", first}, {"waitMs", 60000}}}).object();
  });
  call("announce");
  const json::object result = waiting.get();
  const json::value& event = result.at("events").at(0);
  BOOST_TEST(event.at("sequence") == first + 1);
  BOOST_TEST(event.at("type") == "announced");
  BOOST_TEST(event.at("index") == 0);
  BOOST_TEST(event.at("time").as_string().ends_with('Z'));
  BOOST_TEST(result.at("nextAfter") == first + 1);
}

BOOST_AUTO_TEST_CASE(waiting_for_events_can_be_cancelled) {
  const Flag cancel;
  cancel.raise();
  const std::int64_t first = call("wait_events").at("nextAfter").as_int64();
  const Request request{"wait_events", {{"after", first}, {"waitMs", 60000}}, {}, {}, {},
                        cancel.fd()};
  BOOST_TEST(has(failure_of([&] { environment.call(request); }), "cancelled"));
}

BOOST_AUTO_TEST_CASE(old_events_are_dropped_and_pages_honour_the_output_limit) {
  const std::int64_t first = call("wait_events").at("nextAfter").as_int64();
  call("announce", R"({"times": 5000})");
  const Result page = environment.call({"wait_events", {}, {.output_limit = 1000}});
  BOOST_TEST(page.object().at("dropped") == 5001 - 4096);
  BOOST_TEST(page.object().at("hasMore") == true);
  BOOST_TEST(to_text(page.object().at("events")).size() <= 1001);
  const Result rest = environment.call({"wait_events", {{"after", page.object().at("nextAfter")}}});
  BOOST_TEST(page.object().at("events").as_array().size() +
                 rest.object().at("events").as_array().size() ==
             4096);
  BOOST_TEST(rest.object().at("nextAfter") == first + 5000);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace envhost::host
