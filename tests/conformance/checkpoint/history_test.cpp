// The operations: their arguments, errors and events, and where undo and redo go.
#include <map>

#include "checkpointed.hpp"

namespace envhost::test {

static boost::test_tools::assertion_result calls_are_cheap(
    boost::unit_test::test_unit_id /*test*/) {
  TestEnvironment environment;
  boost::test_tools::assertion_result result{!is_sandbox(environment)};
  result.message() << "it makes hundreds of calls to test the store, which every backend shares";
  return result;
}

BOOST_FIXTURE_TEST_SUITE(history, Checkpointed)

BOOST_AUTO_TEST_CASE(each_changing_call_is_listed_with_what_it_changed) {
  call("write_file", {{"path", "a"}, {"content", "secret"}, {"executionId", "first"}});
  call("edit_file", {{"path", "a"}, {"search", "secret"}, {"replace", "hidden"}});
  read("a");
  call("move_file", {{"path", "a"}, {"destination", "b"}});
  call("make_directory", {{"path", "d"}});
  call("delete_file", {{"path", "b"}});
  sh("touch 1 2 3 4 5 6 7");
  call("create_checkpoint", {{"label", "two\nlines"}});
  const Reply list = call("list_checkpoints");
  BOOST_TEST(list.joined("checkpoints", "operation") ==
             "create_checkpoint execute_command delete_file make_directory move_file edit_file "
             "write_file");
  BOOST_TEST(list.joined("checkpoints", "summary") ==
             "two lines touch 1 2 3 4 5 6 7 b d a -> b a a");
  const std::vector<Reply> steps = list.items("checkpoints");
  BOOST_TEST(steps.at(1).number("changeCount") == 7);
  BOOST_TEST(pairs(steps.at(3), "changes", "change") == "d/:added");
  BOOST_TEST(pairs(steps.at(4), "changes", "change") == "a:deleted b:added");
  BOOST_TEST(pairs(steps.at(5), "changes", "change") == "a:modified");
  BOOST_TEST(steps.at(6).text("executionId") == "first");
  BOOST_TEST(steps.at(6).text("time").ends_with("Z"));
  BOOST_TEST(!steps.at(6).flag("concurrent"));

  const Reply page = call("list_checkpoints", {{"offset", 1}, {"limit", 2}});
  BOOST_TEST(page.joined("checkpoints", "operation") == "execute_command delete_file");
  BOOST_TEST(page.flag("hasMore"));
  BOOST_TEST(!call("list_checkpoints", {{"offset", 5}, {"limit", 2}}).flag("hasMore"));
}

BOOST_AUTO_TEST_CASE(starting_a_process_and_its_input_can_be_undone) {
  const std::string id = start("echo 1 > a; echo ready; read x; echo $x > a");
  wait_for_output(id, "ready");
  call("write_to_process", {{"processId", id}, {"input", "2\n"}});
  wait_for_exit(id);
  BOOST_TEST(
      std::ranges::any_of(call("list_checkpoints").items("checkpoints"), [](const Reply& one) {
        return one.text("operation") == "write_to_process" && one.flag("concurrent");
      }));
  undo();
  BOOST_TEST(read("a") == "1\n");
  undo();
  BOOST_TEST(names() == "");
}

BOOST_AUTO_TEST_CASE(a_checkpoint_is_found_by_id_prefix_or_execution_id) {
  write("a", "one");
  const std::string id = checkpoint();
  BOOST_TEST(checkpoint() == id);
  run("printf two > a", {{"executionId", "step"}});
  for (const std::string& name : {id, id.substr(0, 7), std::string{"step"}}) {
    write("a", "later");
    const Reply restored = restore(name);
    BOOST_TEST(restored.text("id") == id);
    BOOST_TEST(restored.joined("changed") == "a");
    BOOST_TEST(restored.number("changeCount") == 1);
    BOOST_TEST(read("a") == "one");
  }
}

BOOST_AUTO_TEST_CASE(a_prefix_of_two_checkpoints_is_ambiguous,
                     *boost::unit_test::precondition(calls_are_cheap)) {
  // Two of about 300 ids share their first four characters.
  std::map<std::string, std::string> seen;
  for (int step = 0;; ++step) {
    call("write_file", {{"path", "a"}, {"content", std::to_string(step)}});
    const std::string id = call("list_checkpoints", {{"limit", 1}}).joined("checkpoints", "id");
    if (!seen.emplace(id.substr(0, 4), id).second) {
      BOOST_TEST(attempt("restore_checkpoint", {{"id", id.substr(0, 4)}}).code ==
                 "ambiguous_match");
      return;
    }
  }
}

BOOST_AUTO_TEST_CASE(bad_arguments_are_refused_and_change_nothing) {
  BOOST_TEST(attempt("undo").code == "not_found");
  BOOST_TEST(attempt("redo").code == "not_found");
  const std::string id = checkpoint();
  write("a", "kept");
  for (const char* operation : {"restore_checkpoint", "diff_checkpoint"}) {
    BOOST_TEST(attempt(operation).code == "invalid_argument");
    for (const std::string& name : {std::string{}, id.substr(0, 3), std::string(40, '0')}) {
      BOOST_TEST(attempt(operation, {{"id", name}}).code == "not_found");
    }
    BOOST_TEST(attempt(operation, {{"id", id}, {"paths", json::array{}}}).code ==
               "invalid_argument");
    for (const char* path : {"../a", "/etc"}) {
      BOOST_TEST(attempt(operation, {{"id", id}, {"paths", json::array{path}}}).code ==
                 "outside_workspace");
    }
  }
  BOOST_TEST(
      attempt("restore_checkpoint", {{"id", id}, {"paths", json::array{"a", "typo"}}}).code ==
      "not_found");
  BOOST_TEST(attempt("diff_checkpoint", {{"id", id}, {"to", "nowhere"}}).code == "not_found");
  BOOST_TEST(attempt("diff_checkpoint", {{"id", id}, {"maxBytes", -1}}).code == "invalid_argument");
  BOOST_TEST(attempt("list_checkpoints", {{"limit", 0}}).code == "invalid_argument");
  BOOST_TEST(attempt("list_checkpoints", {{"offset", -1}}).code == "invalid_argument");
  BOOST_TEST(attempt("create_checkpoint", {{"label", 1}}).code == "invalid_argument");
  BOOST_TEST(attempt("undo", {{"steps", 2}}).code == "invalid_argument");
  BOOST_TEST(read("a") == "kept");
}

BOOST_AUTO_TEST_CASE(chosen_paths_start_at_the_top_and_leave_the_rest) {
  sh("mkdir -p d gone/deep; for f in a ab d/x gone/deep/y gone/z; do echo old > $f; done");
  const std::string id = checkpoint();
  sh("rm -r gone; for f in a ab d/x d/new; do echo new > $f; done");
  call("change_directory", {{"path", "d"}});
  const Reply restored =
      call("restore_checkpoint", {{"id", id}, {"paths", json::array{"a", "d/", "gone/deep/y"}}});
  BOOST_TEST(restored.joined("changed") == "a d/new d/x gone/deep/y");
  BOOST_TEST(sh("cd ..; grep -r . * | sort") == "a:old\nab:new\nd/x:old\ngone/deep/y:old\n");
}

BOOST_AUTO_TEST_CASE(each_session_has_its_own_history_which_outlasts_the_host) {
  write("a", "one");
  run("printf two > a", {{"executionId", "step"}});
  reopen({.session = "other"});
  BOOST_TEST(call("list_checkpoints").items("checkpoints").empty());
  BOOST_TEST(attempt("undo").code == "not_found");
  BOOST_TEST(attempt("restore_checkpoint", {{"id", "step"}}).code == "not_found");
  const json::object theirs{{"id", "step"}, {"session", "default"}};
  ENVHOST_TEST_CONTAINS(
      call("list_checkpoints", {{"session", "default"}}).joined("checkpoints", "executionId"),
      "step");
  ENVHOST_TEST_CONTAINS(call("diff_checkpoint", theirs).text("patch"), "+two");
  call("restore_checkpoint", theirs);
  BOOST_TEST(read("a") == "one");
  undo();
  reopen();
  undo();
  BOOST_TEST(read("a") == "one");
  reopen();
  redo();
  BOOST_TEST(read("a") == "two");
}

BOOST_AUTO_TEST_CASE(events_tell_of_checkpoints_and_restores) {
  run("touch a b", {{"executionId", "work"}});
  const Reply created = wait_for_event("checkpoint_created", "executionId", "work");
  BOOST_TEST(created.text("operation") == "execute_command");
  BOOST_TEST(created.text("summary") == "touch a b");
  call("undo", {{"executionId", "back"}});
  const Reply restored = wait_for_event("checkpoint_restored", "executionId", "back");
  BOOST_TEST(restored.text("id") == created.text("id"));
  BOOST_TEST(restored.text("operation") == "undo");
  BOOST_TEST(restored.number("changeCount") == 2);
}

BOOST_AUTO_TEST_CASE(a_restore_is_busy_beside_a_foreground_command) {
  const std::string id = checkpoint();
  PendingCall command = begin("execute_command", {{"command", "touch a; " + unique_sleep()}});
  wait_until("the command", [&] { return exists("a"); });
  BOOST_TEST(attempt("undo").code == "busy");
  BOOST_TEST(attempt("redo").code == "busy");
  BOOST_TEST(attempt("restore_checkpoint", {{"id", id}}).code == "busy");
  checkpoint();
  BOOST_TEST(call("list_checkpoints").items("checkpoints").at(0).flag("concurrent"));
  command.cancel();
  command.finish();
  undo();
  BOOST_TEST(names() == "");
}

BOOST_AUTO_TEST_CASE(only_new_work_ends_the_redo_chain) {
  for (const char* text : {"1", "2", "3"}) {
    write("a", text);
  }
  const std::string last = checkpoint();
  undo();
  undo();
  BOOST_TEST(sh("cat a") == "1");
  redo();
  BOOST_TEST(sh("cat a") == "2");
  write("a", "new");
  BOOST_TEST(attempt("redo").code == "not_found");
  undo();
  BOOST_TEST(read("a") == "2");
  restore(last);
  BOOST_TEST(read("a") == "3");
}

BOOST_AUTO_TEST_CASE(both_undo_and_redo_take_back_a_restore) {
  const std::string empty = checkpoint();
  write("a", "work");
  for (const char* way_back : {"undo", "redo"}) {
    restore(empty);
    BOOST_TEST(names() == "");
    call(way_back);
    BOOST_TEST(read("a") == "work");
  }
}

BOOST_AUTO_TEST_CASE(undo_gets_past_a_process_that_keeps_writing_its_log) {
  start("while :; do echo line >> log; sleep 0.005; done");
  const auto log_grows = [&] {
    wait_until("the log", [&] { return exists("log"); });
    const std::string before = read("log");
    wait_until("the log to grow", [&] { return read("log") != before; });
  };
  for (const char* text : {"1", "2", "3", "4"}) {
    log_grows();
    write("a", text);
  }
  for (const char* text : {"3", "2", "1"}) {
    log_grows();
    undo();
    BOOST_TEST(read("a") == text);
  }
}

BOOST_AUTO_TEST_CASE(a_diff_compares_any_two_states_within_its_limits) {
  sh("echo .env > .gitignore; echo KEY=old > .env; echo one > a");
  const std::string from = checkpoint();
  sh("echo KEY=new > .env; echo two > a");
  const std::string to = checkpoint();
  sh(R"(seq 1000 > long; printf 'caf\351\n' > latin)");

  const Reply hidden = call("diff_checkpoint", {{"id", from}, {"to", to}});
  BOOST_TEST(pairs(hidden, "files", "change") == "a:modified .env:modified");
  ENVHOST_TEST_CONTAINS(hidden.text("patch"), "-one\n+two\n");
  BOOST_TEST(hidden.text("patch").find("KEY") == std::string::npos);
  BOOST_TEST(!(hidden.flag("truncated") || hidden.flag("lossy")));
  const Reply shown = call(
      "diff_checkpoint", {{"id", from}, {"includeIgnored", true}, {"paths", json::array{".env"}}});
  BOOST_TEST(shown.joined("files", "path") == ".env");
  ENVHOST_TEST_CONTAINS(shown.text("patch"), "-KEY=old\n+KEY=new\n");
  const Reply cut = call("diff_checkpoint", {{"id", "undo"}, {"maxBytes", 500}});
  BOOST_TEST(pairs(cut, "files", "change") == "latin:added long:added");
  BOOST_TEST((cut.flag("truncated") && cut.flag("lossy")));
  BOOST_TEST(cut.text("patch").size() <= 500U);
}

BOOST_AUTO_TEST_CASE(stock_git_applies_a_diff) {
  const std::string before =
      "seq 30 > edited; echo x > gone; : > void; printf a > bare; echo t > tool; ln -s a link; "
      "echo s > 'two words'; echo f > swap; echo f > kind; echo p > private";
  const std::string change =
      "sed -i s/15/x/ edited; rm gone void link swap kind; printf b > bare; chmod 755 tool; ln -s "
      "b link; "
      "echo t > 'two words'; mkdir swap; echo n > swap/new; ln -s a kind; : > empty; "
      "echo q > 'q\"uote'; chmod 600 private; echo q > private";
  const std::string facts =
      "{ find . -type f -exec md5sum {} +; find . -type f -perm -100; "
      "find . -type l -print -exec readlink {} ';'; } | LC_ALL=C sort";
  sh(before);
  sh(change);
  const std::string patch = call("diff_checkpoint", {{"id", "undo"}}).text("patch");
  const TemporaryFolder copy;
  const std::string enter = "cd " + shell_word(copy.path()) + " && ";
  BOOST_TEST_INFO_SCOPE(patch);
  on_host(enter + before + "; git apply <<'END'\n" + patch + "END");
  BOOST_TEST(on_host(enter + facts) == sh(facts));
}

BOOST_AUTO_TEST_CASE(stock_git_passes_over_hidden_files_in_a_diff) {
  sh("echo '*.env' > .gitignore; echo 1 > old.env");
  sh("echo 2 > old.env; echo 2 > new.env; : > empty; echo 2 > plain");
  const std::string patch = call("diff_checkpoint", {{"id", "undo"}}).text("patch");
  const TemporaryFolder copy;
  BOOST_TEST(on_host("cd " + shell_word(copy.path()) + " && git apply <<'END' && ls\n" + patch +
                     "END") == "empty\nplain\n");
}

BOOST_AUTO_TEST_CASE(a_refused_undo_leaves_no_step) {
  BOOST_TEST(attempt("undo").code == "not_found");
  BOOST_TEST(call("list_checkpoints").items("checkpoints").empty());
  checkpoint();
  BOOST_TEST(attempt("redo").code == "not_found");
  BOOST_TEST(call("list_checkpoints").joined("checkpoints", "operation") == "create_checkpoint");
}

BOOST_AUTO_TEST_CASE(a_label_names_its_checkpoint) {
  write("a", "good");
  call("create_checkpoint", {{"label", "works"}});
  write("a", "bad");
  BOOST_TEST(attempt("diff_checkpoint", {{"id", "works"}, {"paths", json::array{"typo"}}}).code ==
             "not_found");
  restore("works");
  BOOST_TEST(read("a") == "good");
}

BOOST_AUTO_TEST_CASE(an_uncaptured_path_that_is_gone_is_reported_as_missing) {
  configure({{"exclude", json::array{"*.db"}}});
  sh("echo data > x.db");
  const std::string id = checkpoint();
  BOOST_TEST(lost_by("mv x.db x.bak") == "x.db");
  BOOST_TEST(attempt("undo").code == "conflict");
  BOOST_TEST(attempt("restore_checkpoint", {{"id", id}}).code == "conflict");
  BOOST_TEST(force_undo().items("notCaptured").at(0).flag("missing"));
  redo();
  BOOST_TEST(read("x.bak") == "data\n");
}

BOOST_AUTO_TEST_CASE(a_result_says_what_its_call_changed) {
  write("kept", "1");
  write("gone", "1");
  BOOST_TEST(!run("cat kept; touch kept").has("changes"));
  const Reply changes = run("echo 2 > kept; rm gone; mkdir d; touch d/a d/b").object("changes");
  BOOST_TEST(changes.joined("paths") == "d/a d/b gone kept");
  BOOST_TEST((std::array{changes.number("added"), changes.number("modified"),
                         changes.number("deleted")} == std::array<std::int64_t, 3>{2, 1, 1}));
  BOOST_TEST(call("list_checkpoints").items("checkpoints").at(0).text("step") ==
             changes.text("step"));
  BOOST_TEST(undo().object("step").text("id") == changes.text("step"));
}

BOOST_AUTO_TEST_CASE(an_earlier_step_is_undone_alone_or_not_at_all) {
  sh("seq 9 > a");
  const std::string step = run("sed -i s/2/two/ a; echo new > b").object("changes").text("step");
  sh("sed -i s/8/eight/ a");
  run("echo more >> b", {{"executionId", "clash"}});
  const Reply refused = attempt("undo", {{"step", step}});
  BOOST_TEST(refused.code == "conflict");
  ENVHOST_TEST_CONTAINS(refused.message, "\"b\" has changed since");
  call("undo", {{"step", "clash"}});

  BOOST_TEST(call("undo", {{"step", step}, {"dryRun", true}}).joined("changed") == "a b");
  BOOST_TEST(sh("sed -n 2p a; cat b") == "two\nnew\n");
  const Reply undone = call("undo", {{"step", step.substr(0, 8)}});
  BOOST_TEST(undone.joined("merged") == "a");
  ENVHOST_TEST_CONTAINS(undone.joined("passedOver", "summary"), "sed -i s/8/eight/ a");
  BOOST_TEST(sh("ls; echo $(cat a)") == "a\n1 2 3 4 5 6 7 eight 9\n");
  BOOST_TEST(attempt("undo", {{"step", step}}).code == "not_found");
  redo();
  BOOST_TEST(sh("echo $(cat a b)") == "1 two 3 4 5 6 7 eight 9 new\n");
}

BOOST_AUTO_TEST_CASE(commands_that_ran_together_are_undone_only_by_force) {
  const std::string sleep = unique_sleep();
  PendingCall slow = begin("execute_command", {{"command", sleep}});
  wait_for_running(sleep, 1);
  write("exact", "a file operation knows its own paths");
  sh("touch whose");
  slow.cancel();
  slow.finish();
  BOOST_TEST(attempt("undo").code == "conflict");
  force_undo();
  undo();
  BOOST_TEST(names() == "");
}

BOOST_AUTO_TEST_CASE(a_file_that_a_process_is_writing_is_not_swapped) {
  write("data", "old");
  const std::string step = run("printf new > data").object("changes").text("step");
  const std::string process = start("exec 3>> data; echo ready; exec sleep 600");
  wait_for_output(process, "ready");
  const Reply refused = attempt("undo", {{"step", step}, {"force", true}});
  BOOST_TEST(refused.code == "busy");
  ENVHOST_TEST_CONTAINS(refused.message, " (pid ");
  call("terminate_process", {{"processId", process}});
  undo();
  BOOST_TEST(read("data") == "old");
}

BOOST_AUTO_TEST_CASE(a_restore_is_busy_beside_another_hosts_command) {
  write("a", "one");
  TestEnvironment second{*this, {}};
  const PendingCall command =
      second.begin("execute_command", {{"command", "touch started; sleep 60"}});
  wait_until("its start", [&] { return exists("started"); });
  BOOST_TEST(attempt("undo").code == "busy");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace envhost::test
