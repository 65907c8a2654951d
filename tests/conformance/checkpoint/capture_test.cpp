// What a checkpoint holds, what it names as left out, and what a restore leaves alone.
#include "checkpointed.hpp"

namespace envhost::test {
namespace {

constexpr std::size_t mib = std::size_t{1024} * 1024;

boost::test_tools::assertion_result permissions_apply(boost::unit_test::test_unit_id /*test*/) {
  boost::test_tools::assertion_result result{TestEnvironment{}.sh("id -u") != "0\n"};
  result.message() << "the guest runs as root, whom no mode stops; run the tests as another user";
  return result;
}

boost::test_tools::assertion_result has_perl(boost::unit_test::test_unit_id /*test*/) {
  boost::test_tools::assertion_result result{
      TestEnvironment{}.run("perl -MSocket -e 1").number("exitCode") == 0};
  result.message() << "the environment has no perl to make a socket with";
  return result;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(capture, Checkpointed)

BOOST_AUTO_TEST_CASE(a_newly_ignored_file_is_never_lost_to_a_restore) {
  const std::string before = checkpoint();
  sh("echo data > .gitignore");
  write("data", "precious");
  restore(before);
  BOOST_TEST(names() == "");
  redo();
  BOOST_TEST(read("data") == "precious");

  sh("echo big >> .gitignore; head -c 2000000 /dev/zero > big");
  BOOST_TEST(not_captured(restore(before)) == "big:ignored");
  BOOST_TEST(read("big").size() == 2'000'000U);
}

BOOST_AUTO_TEST_CASE(a_file_over_the_limit_is_reported_and_never_removed) {
  sh("echo small > small; truncate -s 33554433 large");
  BOOST_TEST(not_captured(undo()) == "large:too_large");
  BOOST_TEST(names() == "large");
  BOOST_TEST(not_captured(redo()) == "large:too_large");
  BOOST_TEST(read("small") == "small\n");
  BOOST_TEST(call("stat_file", {{"path", "large"}}).number("size") == 33'554'433);
}

BOOST_AUTO_TEST_CASE(crossing_the_size_limit_either_way_loses_nothing) {
  configure({{"max_file_size", 1000}});
  write("at", std::string(1000, 'a'));
  write("over", std::string(1001, 'o'));
  BOOST_TEST(left_out() == "over:too_large");
  sh("printf cut > over; printf a >> at");
  BOOST_TEST(not_captured(undo()) == "at:too_large over:too_large");
  BOOST_TEST(read("over") == "cut");
  BOOST_TEST(read("at").size() == 1001U);
}

BOOST_AUTO_TEST_CASE(an_ignored_secret_comes_back_and_is_never_readable_by_others) {
  sh("echo .env > .gitignore; umask 077; head -c 1000000 /dev/urandom > .env");
  const std::string secret = read(".env");
  // It names each file that others could read, temporary ones too. No negated test of the mode:
  // that would also hold for a file that has just gone.
  const std::string watcher = start(
      R"(echo ready; while :; do find . -type f ! -name .gitignore \( -perm -004 -o -perm -040 \); done)");
  wait_for_output(watcher, "ready");
  for (int round = 0; round < 10; ++round) {
    sh("rm .env");
    undo();
    BOOST_TEST(mode(".env") == "0600");
  }
  BOOST_TEST((read(".env") == secret));
  BOOST_TEST(call("process_output", {{"processId", watcher}}).text("stdout") == "ready\n");
}

BOOST_AUTO_TEST_CASE(a_nested_repository_is_a_folder_whose_git_is_never_touched) {
  sh("for git in .git sub/.git; do mkdir -p $git/objects $git/refs; "
     "echo 'ref: refs/heads/main' > $git/HEAD; done; echo one > sub/a");
  sh("echo two > sub/a; echo later > sub/.git/index; mkdir -p new/.git; echo x > new/file");
  const std::string facts = "find .git sub/.git new/.git -exec stat -c '%n %i %s %a %z' {} +";
  const std::string before = sh(facts);
  BOOST_TEST(not_captured(undo()).find("sub/.git:git") != std::string::npos);
  BOOST_TEST(read("sub/a") == "one\n");
  BOOST_TEST(!exists("new/file"));
  BOOST_TEST(sh(facts) == before);
  BOOST_TEST(left_out() == ".git:git new/.git:git sub/.git:git");
}

BOOST_AUTO_TEST_CASE(attributes_change_no_byte) {
  write(".gitattributes", "* text=auto ident\n*.bin filter=lfs\n");
  write("dos.txt", "a\r\nb\n$Id$\r\n");
  write("model.bin", random_bytes(400'000));
  sh("rm dos.txt model.bin");
  undo();
  BOOST_TEST(read("dos.txt") == "a\r\nb\n$Id$\r\n");
  BOOST_TEST((read("model.bin") == random_bytes(400'000)));
}

BOOST_AUTO_TEST_CASE(empty_folders_go_and_return_with_their_modes) {
  sh("mkdir -m 1750 old");
  sh("mkdir -p a/b; rmdir old");
  undo();
  BOOST_TEST(names() == "old");
  BOOST_TEST(mode("old") == "1750");
}

BOOST_AUTO_TEST_CASE(special_files_are_listed_and_left) {
  sh("mkfifo fifo; echo kept > file");
  BOOST_TEST(left_out() == "fifo:special");
  sh("rm file");
  BOOST_TEST(not_captured(undo()) == "fifo:special");
  BOOST_TEST(sh("test -p fifo && cat file") == "kept\n");
}

BOOST_AUTO_TEST_CASE(a_socket_is_listed_and_left, *boost::unit_test::precondition(has_perl)) {
  sh("perl -MSocket -e 'socket S, AF_UNIX, SOCK_STREAM, 0; bind S, pack_sockaddr_un q(s)'; touch "
     "a");
  BOOST_TEST(not_captured(undo()) == "s:special");
  BOOST_TEST(names() == "s");
}

BOOST_AUTO_TEST_CASE(unreadable_paths_are_listed_and_the_rest_is_captured,
                     *boost::unit_test::precondition(permissions_apply)) {
  sh("mkdir shut; echo a > shut/a; echo b > secret; echo c > open; chmod 0 shut secret");
  BOOST_TEST(left_out() == "secret:unreadable shut:unreadable");
  sh("rm open");
  undo();
  BOOST_TEST(read("open") == "c\n");
  BOOST_TEST(sh("chmod 700 shut secret; cat shut/a secret") == "a\nb\n");
  BOOST_TEST(left_out() == "");
}

BOOST_AUTO_TEST_CASE(a_restore_gets_into_read_only_folders,
                     *boost::unit_test::precondition(permissions_apply)) {
  sh("mkdir sealed; echo one > sealed/a; chmod 444 sealed/a; chmod 555 sealed");
  sh("chmod 755 sealed; rm -f sealed/a; echo two > sealed/b; chmod 555 sealed");
  undo();
  BOOST_TEST(names() == "sealed a");
  BOOST_TEST(sh("stat -c %a sealed sealed/a; chmod 755 sealed") == "555\n444\n");
}

BOOST_AUTO_TEST_CASE(ignored_files_are_captured_up_to_their_limit) {
  write(".gitignore", "*.log\n");
  write("at.log", random_bytes(mib));
  write("over.log", random_bytes(mib + 1));
  BOOST_TEST(left_out() == "over.log:ignored");
  sh("rm *.log");
  BOOST_TEST(not_captured(undo()) == "over.log:ignored");
  BOOST_TEST((read("at.log") == random_bytes(mib)));
}

BOOST_AUTO_TEST_CASE(ignored_folders_are_captured_up_to_their_limits) {
  sh("echo '*/' > .gitignore; mkdir few many light heavy; "
     "for i in $(seq 200); do : > few/$i; : > many/$i; done; : > many/201; "
     "truncate -s 5242880 light/a; truncate -s 5242881 heavy/a");
  BOOST_TEST(left_out() == "heavy:ignored many:ignored");
  sh("rm -r few many light heavy");
  undo();
  BOOST_TEST(sh("echo *; ls few | wc -l; wc -c < light/a") == "few light\n200\n5242880\n");
}

BOOST_AUTO_TEST_CASE(a_captured_path_stays_captured) {
  write("big", random_bytes(2 * mib));
  sh("mkdir many; for i in $(seq 250); do echo $i > many/$i; done");
  write(".gitignore", "big\nmany\n");
  BOOST_TEST(left_out() == "");
  reopen();
  sh("echo more >> big");
  sh("rm -r big many");
  undo();
  BOOST_TEST((read("big") == random_bytes(2 * mib) + "more\n"));
  BOOST_TEST(read("many/250") == "250\n");
}

BOOST_AUTO_TEST_CASE(include_and_exclude_overrule_the_ignore_rules) {
  configure({{"include", json::array{"wanted"}}, {"exclude", json::array{"*.tmp", "/cache/"}}});
  sh("echo wanted > .gitignore; truncate -s 2000000 wanted; mkdir cache; echo 1 > a.tmp");
  BOOST_TEST(left_out() == "a.tmp:excluded cache:excluded");
  sh("rm wanted; echo 2 > a.tmp; echo 2 > cache/b");
  undo();
  BOOST_TEST(sh("wc -c < wanted; cat a.tmp cache/b") == "2000000\n2\n2\n");
}

BOOST_AUTO_TEST_CASE(names_that_git_refuses_round_trip_in_a_clean_store) {
  sh(R"sh(mkdir .GIT links; ln -s a .gitmodules; ln -s b links/.gitignore; ln -s c links/.gitattributes
        for name in .GIT/config git~1 '.git.' '.git ' 'a\b' 'a\.git' .envhost~ .envhost~x .envhost \
            gitmod~1 "$(printf '.g\342\200\214it')" "$(printf 'caf\351')"; do
          echo "$name" > "$name"
        done
        printf '[submodule "../x"]\n\turl = -evil\n' > links/.gitmodules)sh");
  const std::string facts =
      R"({ find . -exec stat -c '%N %a %F' {} +; find . -type f -exec md5sum {} +; } | sort | od -c)";
  const std::string before = sh(facts);
  BOOST_TEST(left_out() == "");
  sh("find . -mindepth 1 -maxdepth 1 -exec rm -rf {} +");
  reopen();
  undo();
  BOOST_TEST(sh(facts) == before);
  check_store();
}

BOOST_AUTO_TEST_CASE(a_change_through_one_hard_link_is_seen_at_the_other) {
  sh("mkdir a b; echo one > a/file");
  sh("ln a/file b/link; echo two > b/link");
  sh("echo three > b/link");
  sh("rm -r a b");
  for (const std::string text : {"three\n", "two\n"}) {
    undo();
    BOOST_TEST(read("a/file") == text);
    BOOST_TEST(read("b/link") == text);
  }
}

BOOST_AUTO_TEST_CASE(a_change_through_a_hard_link_that_has_gone_is_seen) {
  write("a", "one\n");
  sh("ln a b; echo two > b; rm b");
  sh("rm a");
  undo();
  BOOST_TEST(read("a") == "two\n");
}

BOOST_AUTO_TEST_CASE(a_restore_does_not_write_through_links) {
  configure({{"exclude", json::array{"/other"}}});
  sh("mkdir dir other; echo mine > dir/a; echo mine > b; echo mine > c; echo theirs > other/a");
  sh("rm -r dir b c; ln -s other dir; ln -s other/a b; ln other/a c");
  undo();
  BOOST_TEST(sh("cat dir/a b c other/a; find . -type l") == "mine\nmine\nmine\ntheirs\n");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace envhost::test
