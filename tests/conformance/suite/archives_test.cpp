// Whole trees as tar streams.
#include <archive.h>
#include <archive_entry.h>

#include <boost/test/unit_test.hpp>

#include "tests/conformance/fixture/test_environment.hpp"

namespace envhost::test {

struct TarEntry {
  std::string path;
  std::string symlink{};
  std::string hard_link{};
};

// For archives that no tar program would agree to make. Its files are empty.
std::string tar_of(const std::vector<TarEntry>& entries) {
  std::string bytes(65536, '\0');
  std::size_t used = 0;
  const std::unique_ptr<archive, int (*)(archive*)> tar{archive_write_new(), archive_write_free};
  archive_write_set_format_pax_restricted(tar.get());
  archive_write_open_memory(tar.get(), bytes.data(), bytes.size(), &used);
  for (const TarEntry& entry : entries) {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> header{archive_entry_new(),
                                                                          archive_entry_free};
    archive_entry_set_pathname(header.get(), entry.path.c_str());
    archive_entry_set_mode(header.get(), (entry.symlink.empty() ? AE_IFREG : AE_IFLNK) | 0644);
    archive_entry_set_size(header.get(), 0);
    if (!entry.symlink.empty()) {
      archive_entry_set_symlink(header.get(), entry.symlink.c_str());
    }
    if (!entry.hard_link.empty()) {
      archive_entry_set_hardlink(header.get(), entry.hard_link.c_str());
    }
    BOOST_TEST_REQUIRE(archive_write_header(tar.get(), header.get()) == ARCHIVE_OK);
  }
  archive_write_close(tar.get());
  return bytes.substr(0, used);
}

struct Archives : TestEnvironment {
  void make_tree() {
    write("tree/" + std::string(120, 'd') + "/" + std::string(200, 'f'), "long");
    write("tree/naïve ≤.bin", random_bytes(300'000));
    sh("cd tree; mkdir -m 700 empty; printf run > tool; chmod 755 tool; printf k > .key; "
       "chmod 600 .key; ln -s tool link; ln -s /no/such/place dangling");
  }

  std::string facts_of(const std::string& folder) {
    return sh("cd " + folder + R"( && find . ! -name . -exec stat -c '%N %a %F' {} + | sort && )" +
              R"(find . -type f -exec md5sum {} + | sort && stat -c %Y tool)");
  }

  Reply unpack(std::string_view folder, std::string tar) {
    return attempt("import_archive", {{"path", folder}}, {.input = from(std::move(tar))});
  }
};

BOOST_FIXTURE_TEST_SUITE(archives, Archives)

BOOST_AUTO_TEST_CASE(a_round_trip_keeps_modes_links_times_and_names) {
  make_tree();
  sh("touch -t 202001020304 tree/tool; mkfifo tree/fifo");
  std::string tar;
  const Reply packed = call("export_archive", {{"path", "tree"}}, {.output = into(tar)});
  BOOST_TEST(packed.number("skipped") == 1);
  for (const Reply& counts : {packed, unpack("new/copy", tar)}) {
    BOOST_TEST(counts.number("files") == 6);
    BOOST_TEST(counts.number("directories") == 2);
    BOOST_TEST(counts.number("bytes") == 300'008);
  }
  sh("rm tree/fifo");
  BOOST_TEST(facts_of("new/copy") == facts_of("tree"));
}

BOOST_AUTO_TEST_CASE(the_tar_program_reads_an_export) {
  make_tree();
  std::string tar;
  call("export_archive", {{"path", "tree"}}, {.output = into(tar)});
  write("tree.tar", tar);
  sh("mkdir copy; tar -xpf tree.tar -C copy");
  BOOST_TEST(facts_of("copy") == facts_of("tree"));
}

BOOST_AUTO_TEST_CASE(a_gzipped_archive_with_hard_links_unpacks_over_what_is_there) {
  make_tree();
  sh("ln tree/tool tree/twin; tar -cf - -C tree . | gzip > tree.tgz");
  write("copy/tool", "an older, longer version");
  write("copy/kept", "");
  BOOST_TEST(unpack("copy", read("tree.tgz")).message == "");
  sh("rm copy/kept");
  BOOST_TEST(facts_of("copy") == facts_of("tree"));
}

BOOST_AUTO_TEST_CASE(one_file_is_exported_under_its_name) {
  write("d/f", "one");
  std::string tar;
  call("export_archive", {{"path", "d/f"}}, {.output = into(tar)});
  BOOST_TEST(unpack("copy", tar).number("files") == 1);
  BOOST_TEST(read("copy/f") == "one");
  BOOST_TEST(attempt("export_archive", {{"path", "no"}}, {.output = into(tar)}).code ==
             "not_found");
}

BOOST_AUTO_TEST_CASE(a_broken_archive_is_an_error_that_spoils_no_file) {
  write("tree/f", random_bytes(300'000));
  write("copy/f", "old");
  std::string tar;
  call("export_archive", {{"path", "tree"}}, {.output = into(tar)});
  BOOST_TEST(unpack("copy", tar.substr(0, tar.size() / 2)).code == "invalid_argument");
  BOOST_TEST(unpack("copy", random_bytes(5000)).code == "invalid_argument");
  BOOST_TEST((read("copy/f") == "old"));
}

BOOST_AUTO_TEST_CASE(no_entry_reaches_outside_the_folder) {
  write("beside/f", "untouched");
  const std::string beside = working_directory() + "/beside";
  const std::vector<std::vector<TarEntry>> archives{
      {{"../beside/f"}},
      {{"a/../../beside/new"}},
      {{beside + "/f"}},
      {{.path = "door", .symlink = "../beside"}, {"door/f"}},
      {{.path = "door", .symlink = beside}, {"door/new"}},
      {{.path = "link", .symlink = "../beside/f"}, {"link"}},
      {{.path = "twin", .hard_link = "../beside/f"}},
      {{.path = "door", .symlink = "../beside"}, {.path = "twin", .hard_link = "door/f"}},
      {{"planted/f"}}};
  for (const std::vector<TarEntry>& entries : archives) {
    BOOST_TEST_INFO_SCOPE(entries.back().path);
    sh("rm -rf box; mkdir box; ln -s ../beside box/planted");
    // It may refuse the archive, or keep the entry inside.
    const Reply reply = unpack("box", tar_of(entries));
    BOOST_TEST((reply.code != "internal" && reply.code != "unavailable"), reply.message);
    BOOST_TEST(sh("cd beside; ls -A; stat -c %h f; cat f") == "f\n1\nuntouched");
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace envhost::test
