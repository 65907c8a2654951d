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
  write("data", random_bytes(2 * mib));
  restore(before);
  BOOST_TEST(names() == "");
  redo();
  BOOST_TEST((read("data") == random_bytes(2 * mib)));
}

BOOST_AUTO_TEST_CASE(a_large_file_comes_back_with_its_holes_and_each_version) {
  const std::string bytes = random_bytes(6 * mib);
  write("large", bytes);
  sh("truncate -s 40M large; printf end >> large");
  sh("printf x | dd of=large bs=1 seek=3000000 conv=notrunc");
  sh("rm large");
  undo();
  undo();
  BOOST_TEST((read("large") == bytes + std::string(34 * mib, '\0') + "end"));
  BOOST_TEST(std::stoi(sh("du -k large")) < 10'000);
  undo();
  BOOST_TEST((read("large") == bytes));
  BOOST_TEST(std::stoi(in_store("du -sk .")) < 10'000);
  check_store();
}

BOOST_AUTO_TEST_CASE(the_only_copy_of_a_file_goes_only_by_force) {
  configure({{"max_file_size", 1000}});
  const Reply made = run("echo small > small; truncate -s 1001 large").object("changes");
  BOOST_TEST(not_captured(made) == "large:too_large");
  const Reply refused = attempt("undo");
  BOOST_TEST(refused.code == "conflict");
  ENVHOST_TEST_CONTAINS(refused.message, "\"large\" is not captured");
  BOOST_TEST(attempt("delete_file", {{"path", "large"}}).code == "conflict");
  BOOST_TEST(attempt("write_file", {{"path", "large"}, {"content", ""}}).code == "conflict");
  BOOST_TEST(
      attempt("move_file", {{"path", "small"}, {"destination", "large"}, {"overwrite", true}})
          .code == "conflict");
  BOOST_TEST(sh("cat small; wc -c < large") == "small\n1001\n");

  call("move_file", {{"path", "large"}, {"destination", "moved"}});
  undo();
  BOOST_TEST(names() == "large small");
  force_undo();
  BOOST_TEST(names() == "");
  sh("mkdir d; truncate -s 1001 d/large");
  BOOST_TEST(attempt("delete_file", {{"path", "d"}}).code == "conflict");
  BOOST_TEST(
      call("delete_file", {{"path", "d"}, {"force", true}}).object("changes").joined("lost") ==
      "d/large");
}

BOOST_AUTO_TEST_CASE(crossing_the_size_limit_either_way_is_undone_only_by_force) {
  configure({{"max_file_size", 1000}});
  write("at", std::string(1000, 'a'));
  write("over", std::string(1001, 'o'));
  BOOST_TEST(left_out() == "over:too_large");
  BOOST_TEST(lost_by("printf cut > over; printf a >> at") == "over");
  BOOST_TEST(attempt("undo").code == "conflict");
  BOOST_TEST(read("at").size() == 1001U);
  BOOST_TEST(not_captured(force_undo()) == "over:too_large");
  BOOST_TEST(read("over") == "cut");
  BOOST_TEST(read("at").size() == 1000U);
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

BOOST_AUTO_TEST_CASE(a_nested_repository_goes_back_but_keeps_its_objects_and_gets_no_lock) {
  sh("mkdir -p sub/.git/objects sub/.git/refs/heads; cd sub; echo one > a; cd .git; "
     "echo 'ref: refs/heads/main' > HEAD; echo 1111111 > refs/heads/main; touch objects/old "
     "HEAD.lock");
  const Reply changes =
      run("mkdir -p new/.git; cd sub; echo two > a; cd .git; rm HEAD.lock objects/old; "
          "echo 2222222 > refs/heads/main; touch objects/new")
          .object("changes");
  BOOST_TEST(changes.joined("paths") == "sub/a new/.git/ sub/.git/");
  ENVHOST_TEST_CONTAINS(changes.joined("git"), "sub: main moved from 1111111 to 2222222");
  undo();
  BOOST_TEST(sh("ls; cd sub; cat a .git/refs/heads/main; echo .git/H* .git/objects/*") ==
             "sub\none\n1111111\n.git/HEAD .git/objects/new .git/objects/old\n");
  BOOST_TEST(left_out() == "");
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

BOOST_AUTO_TEST_CASE(what_a_step_made_unreadable_is_opened_again) {
  sh("mkdir -p a/b; echo 1 > a/b/c; echo 2 > d");
  const std::string facts = "find . -exec stat -c '%n %a' {} + | sort; cat a/b/c d";
  const std::string before = sh(facts);
  for (const char* damage : {"rm d; chmod 000 a/b/c a/b a", "chmod 644 a/b a d"}) {
    sh(damage);
    undo();
    BOOST_TEST(sh(facts) == before);
  }
}

BOOST_AUTO_TEST_CASE(a_workspace_that_a_step_shut_is_opened_again) {
  sh("mkdir a; echo 1 > a/c; echo 2 > d");
  const std::string facts = "stat -c %a . a d; cat a/c d";
  const std::string before = sh(facts);
  for (const char* damage : {"rm d; chmod 000 a/c a .", "chmod 644 a d ."}) {
    sh(damage);
    undo();
    BOOST_TEST(sh(facts) == before);
  }
}

BOOST_AUTO_TEST_CASE(a_restore_gets_into_read_only_folders,
                     *boost::unit_test::precondition(permissions_apply)) {
  sh("mkdir sealed; echo one > sealed/a; chmod 444 sealed/a; chmod 555 sealed");
  sh("chmod 755 sealed; rm -f sealed/a; echo two > sealed/b; chmod 555 sealed");
  undo();
  BOOST_TEST(names() == "sealed a");
  BOOST_TEST(sh("stat -c %a sealed sealed/a; chmod 755 sealed") == "555\n444\n");
}

BOOST_AUTO_TEST_CASE(an_ignored_folder_is_captured_and_shown_as_one_line) {
  sh("echo /many > .gitignore; mkdir many; for i in $(seq 450); do mkdir -p many/$((i % 3)); "
     "echo $i > many/$((i % 3))/$i; done; echo source > z");
  const Reply changes = run("rm -r many z").object("changes");
  BOOST_TEST(changes.joined("paths") == "z many/");
  BOOST_TEST(changes.number("deleted") == 451);
  undo();
  BOOST_TEST(sh("cat many/*/* | sort -n | uniq | wc -l") == "450\n");
}

BOOST_AUTO_TEST_CASE(caches_are_no_change_but_a_virtual_environment_is) {
  const std::string tag = "echo 'Signature: 8a477f597d28d172789f06886806bc55' > ";
  sh("mkdir package; echo 1 > package/a.py");
  BOOST_TEST(!run("mkdir target package/__pycache__; touch target/a package/__pycache__/a.pyc; " +
                  tag + "target/CACHEDIR.TAG")
                  .has("changes"));
  sh("mkdir venv; touch venv/pyvenv.cfg; " + tag + "venv/CACHEDIR.TAG");
  BOOST_TEST(lost_by("rm -r venv target") == "");
  undo();
  BOOST_TEST(exists("venv/pyvenv.cfg"));
  undo();
  undo();
  BOOST_TEST(names() == "");
}

BOOST_AUTO_TEST_CASE(a_tag_does_not_make_a_cache_of_captured_sources) {
  write("src/a", "source");
  write("src/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55");
  reopen();
  sh("rm -r src");
  undo();
  BOOST_TEST(read("src/a") == "source");
}

BOOST_AUTO_TEST_CASE(include_takes_a_cache_in_and_exclude_leaves_paths_out) {
  configure({{"include", json::array{"__pycache__"}}, {"exclude", json::array{"*.tmp", "/out/"}}});
  sh("mkdir -p __pycache__ out/deep; echo 1 > __pycache__/a; echo 1 > a.tmp; echo 1 > "
     "out/deep/old");
  BOOST_TEST(left_out() == "a.tmp:excluded out:excluded");
  BOOST_TEST(lost_by("rm -r __pycache__; echo 2 > out/new") == "");
  undo();
  BOOST_TEST(sh("cat __pycache__/a out/new") == "1\n2\n");
  BOOST_TEST(lost_by("echo 22 > a.tmp; echo 22 > out/deep/old") == "a.tmp out");
  BOOST_TEST(attempt("undo").code == "conflict");
  BOOST_TEST(attempt("write_file", {{"path", "out/new"}, {"content", ""}}).code == "conflict");
  call("write_file", {{"path", "out/newer"}, {"content", ""}});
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
  // The link is deleted, renamed first, renamed over, or moved to a folder that has no watch.
  for (const std::string ending :
       {"rm b", "mv b c; rm c", "echo x > c; mv c b", "mkdir d; mv b d; rm -r d"}) {
    sh("rm -f b");
    sh("ln a b; echo '" + ending + "' > b; " + ending);
    sh("rm a");
    undo();
    BOOST_TEST(read("a") == ending + '\n');
  }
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
