// The store on the host: its format, its caps, and what it survives.
#include <cstdlib>
#include <future>
#include <optional>

#include "checkpointed.hpp"

namespace envhost::test {
namespace {

class HomeFolder {
 public:
  explicit HomeFolder(const std::string& path) {
    if (const char* usual = std::getenv("HOME")) {
      usual_ = usual;
    }
    ::setenv("HOME", path.c_str(), 1);
  }
  HomeFolder(const HomeFolder&) = delete;
  HomeFolder& operator=(const HomeFolder&) = delete;
  ~HomeFolder() { usual_ ? ::setenv("HOME", usual_->c_str(), 1) : ::unsetenv("HOME"); }

 private:
  std::optional<std::string> usual_;
};

boost::test_tools::assertion_result is_on_this_machine(boost::unit_test::test_unit_id /*test*/) {
  TestEnvironment environment;
  boost::test_tools::assertion_result result{!is_sandbox(environment)};
  result.message() << "a sandbox's workspace is no folder of this machine";
  return result;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(storage, Checkpointed)

BOOST_AUTO_TEST_CASE(stock_git_reads_the_private_store) {
  write("src/a.txt", "one\r\n");
  const std::string id = checkpoint();
  write("src/a.txt", "two");
  BOOST_TEST(git("show " + id + ":src/a.txt") == "one\r\n");
  BOOST_TEST(in_store("stat -c %a .") == "700\n");
  BOOST_TEST(names() == "src a.txt");
  check_store();
}

BOOST_AUTO_TEST_CASE(the_users_git_settings_run_nothing) {
  const TemporaryFolder home;
  const std::string enter = "cd " + shell_word(home.path()) + " && ";
  on_host(enter + R"sh(mkdir hooks
    printf '#!/bin/sh\ntouch "%s/ran"; exit 1\n' "$PWD" > fail; chmod +x fail
    for hook in pre-commit post-checkout reference-transaction; do cp fail hooks/$hook; done
    set_up() { git config --file .gitconfig "$@"; }
    for key in gpg.program core.fsmonitor filter.lfs.clean filter.lfs.smudge diff.external; do
      set_up $key "$PWD/fail"
    done
    set_up core.hooksPath "$PWD/hooks"; set_up commit.gpgSign true; set_up core.autocrlf true
    set_up diff.noprefix true)sh");
  const HomeFolder moved{home.path()};
  reopen();
  write(".gitattributes", "* filter=lfs\n");
  write("a", "one\r\ntwo\n");
  sh("rm a");
  ENVHOST_TEST_CONTAINS(call("diff_checkpoint", {{"id", "undo"}}).text("patch"), "--- a/a\n");
  undo();
  BOOST_TEST(read("a") == "one\r\ntwo\n");
  BOOST_TEST(on_host(enter + "ls") == "fail\nhooks\n");
}

BOOST_AUTO_TEST_CASE(a_missing_object_fails_the_undo_and_changes_nothing) {
  sh("echo 1 > a; echo 2 > z");
  const std::string blob = git("rev-parse " + checkpoint() + ":z").substr(0, 40);
  sh("echo 3 > a; echo 4 > z; echo 5 > new");
  in_store("for index in objects/pack/*.idx; do git show-index < $index | grep -q " + blob +
           " && rm $index; done; true");
  const Reply refused = attempt("undo");
  BOOST_TEST(refused.code == "internal");
  ENVHOST_TEST_CONTAINS(refused.message, "is damaged");
  BOOST_TEST(sh("cat a z new") == "3\n4\n5\n");
  sh("rm a");
  undo();
  BOOST_TEST(read("a") == "3\n");
}

BOOST_AUTO_TEST_CASE(a_newer_format_is_refused_and_left_alone) {
  write("a", "kept");
  checkpoint();
  const std::string enter = "cd " + shell_word(store()) + " && ";
  reopen();
  on_host(enter + "echo 99 > envhost-format");
  const std::string facts = enter + "find . -type f -exec md5sum {} +";
  const std::string before = on_host(facts);
  for (const Reply& refused : {attempt("delete_file", {{"path", "a"}}), attempt("undo")}) {
    BOOST_TEST(refused.code == "unsupported");
    ENVHOST_TEST_CONTAINS(refused.message, "newer envhost");
  }
  // In a sandbox a read needs the store too, which says whether the files must be put back first.
  if (!is_sandbox(*this)) {
    BOOST_TEST(read("a") == "kept");
  }
  BOOST_TEST(on_host(facts) == before);
  on_host(enter + "echo 2 > envhost-format");
  BOOST_TEST(read("a") == "kept");
}

BOOST_AUTO_TEST_CASE(two_hosts_share_a_store) {
  for (const char* session : {"default", "other"}) {
    TestEnvironment second{*this, {.session = session}};
    const auto work = [](TestEnvironment* host, const std::string& name) {
      std::vector<std::string> ids;
      for (int step = 0; step < 20; ++step) {
        host->write(name, std::to_string(step));
        ids.push_back(host->call("create_checkpoint").text("id"));
      }
      return ids;
    };
    auto beside = std::async(std::launch::async, work, &second, "theirs");
    const std::vector<std::string> mine = work(this, "mine");
    const std::vector<std::string> theirs = beside.get();
    for (const std::size_t step : {0U, 7U, 19U}) {
      restore(mine.at(step));
      BOOST_TEST(read("mine") == std::to_string(step));
      call("restore_checkpoint", {{"id", theirs.at(step)}, {"session", session}});
      BOOST_TEST(read("theirs") == std::to_string(step));
    }
  }
  check_store();
}

BOOST_AUTO_TEST_CASE(the_home_folder_is_refused_until_allowed,
                     *boost::unit_test::precondition(is_on_this_machine)) {
  write("a", "kept");
  const HomeFolder moved{workspace_setting()};
  reopen();
  const Reply refused = attempt("delete_file", {{"path", "a"}});
  BOOST_TEST(refused.code == "permission_denied");
  ENVHOST_TEST_CONTAINS(refused.message, "allow_home");
  BOOST_TEST(read("a") == "kept");
  configure({{"allow_home", true}});
  sh("rm a");
  undo();
  BOOST_TEST(read("a") == "kept");
}

BOOST_AUTO_TEST_CASE(the_oldest_checkpoint_of_a_full_history_restores) {
  configure({{"max_checkpoints", 8}});
  const auto listed = [&] { return call("list_checkpoints").items("checkpoints"); };
  write("a", "first");
  const std::string dropped = checkpoint();
  for (int step = 0; step < 20 || listed().size() < 8; ++step) {
    BOOST_TEST_REQUIRE(step < 40);
    write("a", std::to_string(step));
    BOOST_TEST(listed().size() <= 9U);
  }
  const std::string oldest = listed().back().text("id");
  const std::string expected = git("show " + oldest + ":a");
  restore(oldest);
  BOOST_TEST(read("a") == expected);
  BOOST_TEST(attempt("restore_checkpoint", {{"id", dropped}}).code == "not_found");
  check_store();
}

BOOST_AUTO_TEST_CASE(the_size_cap_frees_disk) {
  constexpr int cap = 3'000'000;
  configure({{"max_store_size", cap}});
  for (std::size_t step = 0; step < 30; ++step) {
    write("a", random_bytes(400'000 + step));
    BOOST_TEST(std::stoi(in_store("du -sk .")) * 1024 < cap + 1'000'000);
  }
  undo();
  BOOST_TEST((read("a") == random_bytes(400'028)));
  check_store();
}

BOOST_AUTO_TEST_CASE(past_the_budget_the_largest_files_are_left_out_and_named) {
  configure({{"max_store_size", 1'000'000}});
  sh("mkdir data; head -c 2000000 /dev/urandom > data/set; head -c 9000000 /dev/urandom > "
     "data/big; "
     "head -c 9000000 /dev/zero > data/zeros; echo source > data/a");
  BOOST_TEST(left_out() == "data/big:no_room data/set:no_room");
  BOOST_TEST(std::stoi(in_store("du -sk .")) < 1500);
  BOOST_TEST(lost_by("rm -r data") == "data/big data/set");
  force_undo();
  BOOST_TEST(names() == "data a zeros");
}

BOOST_AUTO_TEST_CASE(a_clean_up_keeps_labels_and_drops_large_ignored_versions_first) {
  configure({{"max_store_size", 24'000'000}});
  const std::string rewrite = "head -c 4500000 /dev/urandom > big; ";
  sh("echo big > .gitignore; " + rewrite + "echo labelled > a");
  const std::string labelled = sh("md5sum big");
  call("create_checkpoint", {{"label", "good"}});
  for (int step = 0; step < 6; ++step) {
    run(rewrite + "echo " + std::to_string(step) + " > a",
        {{"executionId", "step" + std::to_string(step)}});
  }
  const Reply refused = attempt("restore_checkpoint", {{"id", "step1"}});
  BOOST_TEST(refused.code == "conflict");
  ENVHOST_TEST_CONTAINS(refused.message, "\"big\" is no longer in the store");
  call("restore_checkpoint", {{"id", "step1"}, {"paths", json::array{"a"}}});
  BOOST_TEST(read("a") == "0\n");
  restore("good");
  BOOST_TEST(sh("md5sum big") == labelled);
  check_store();
}

BOOST_AUTO_TEST_CASE(a_replaced_environment_is_restored_from_the_hosts_store) {
  write("d/a", "one");
  const std::string id = checkpoint();
  sh("rm -r d; echo two > b");
  call("stop_environment", {{"remove", true}});
  call("start_environment");
  restore(id);
  BOOST_TEST(names() == "d a");
  BOOST_TEST(read("d/a") == "one");
  undo();
  BOOST_TEST(names() == "b");
}

BOOST_AUTO_TEST_CASE(content_that_was_damaged_in_a_pack_is_stored_again) {
  write("big", random_bytes(200'000));
  sh("for n in $(seq 60); do echo $n > small$n; done; echo >> big");
  const std::string bytes = read("big");
  sh("rm big");
  in_store(R"sh(for pack in $(find objects/pack -name '*.pack' -size +100k); do
    printf 12345678 | dd of=$pack bs=1 seek=100000 conv=notrunc; done)sh");
  BOOST_TEST(attempt("undo").code == "internal");
  write("big", bytes);
  sh("rm big");
  undo();
  BOOST_TEST((read("big") == bytes));
}

BOOST_AUTO_TEST_CASE(a_host_goes_on_after_another_has_cleaned_up) {
  write("a", "mine");
  {
    TestEnvironment second{*this, {.checkpoint = {{"max_checkpoints", 4}}}};
    for (int step = 0; step < 8; ++step) {
      second.write("a", std::to_string(step));
    }
    second.write("a", "mine");
  }
  sh("rm a");
  undo();
  BOOST_TEST(read("a") == "mine");
  check_store();
}

BOOST_AUTO_TEST_CASE(clean_up_copes_with_a_store_that_git_has_packed) {
  configure({{"max_checkpoints", 4}});
  for (int step = 0; step < 8; ++step) {
    write("a", std::to_string(step));
    if (step == 2) {
      git("gc --quiet");
    }
  }
  check_store();
  undo();
  BOOST_TEST(read("a") == "6");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace envhost::test
