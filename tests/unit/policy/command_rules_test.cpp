#include "command_rules.hpp"

#include <boost/test/unit_test.hpp>
#include <envhost/error.hpp>
#include <random>

#include "text/shell_quoted.hpp"

using namespace envhost;
using namespace envhost::policy;

namespace {

using Texts = std::vector<std::string>;

bool passes(const CommandRules& rules, const std::string& text) {
  try {
    rules.check_text(text);
    return true;
  } catch (const Error& error) {
    BOOST_TEST((error.code() == Code::permission_denied));
    return false;
  }
}

std::string filled(std::string form, const std::string& command) {
  return form.replace(form.find('@'), 1, command);
}

// Each runs the list that stands for @, and nothing else but echo.
Texts nestings() {
  return {"echo; @",
          "echo && @ || echo",
          "echo | @ & echo",
          "echo # it's\n@",
          "( @ )",
          "{ @; } 2>&1",
          "if @; then echo; fi",
          "if ! echo; then echo; else @; fi",
          "for x in a do b; do @; done",
          "for x do @; done",
          "for ((i = 0; i < 2; i++)); do @; done",
          "while echo; do @; done < in",
          "case a in (b|c) echo;; *) @;; esac",
          "f() { @; }",
          "function f { @; }",
          "time { @; }",
          "echo $( @ )",
          "echo \"a ) $( @ ) '\"",
          "X=$( @ ) echo",
          "a=(1 $( @ ))",
          "echo ${x:-$( @ )}",
          "echo $((1 << (2 + $( @ ))))",
          "echo <( @ ) >(echo)",
          "echo > \"$( @ )\""};
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_shift_a_trap_and_an_ampersand_hide_no_command) {
  const CommandRules denying{{"touch"}, std::nullopt};
  BOOST_TEST(!passes(denying, "(( x = 1 << 2 ))\ntouch t"));
  BOOST_TEST(!passes(denying, "trap 'touch t' EXIT"));
  BOOST_TEST(passes(denying, "trap 'echo touch' EXIT"));
  const CommandRules allowing{{}, Texts{"echo"}};
  BOOST_TEST(!passes(allowing, "echo a &>/dev/null touch t"));
  BOOST_TEST(passes(allowing, "echo a &>/dev/null; echo b"));
}

BOOST_AUTO_TEST_SUITE(command_rules)

BOOST_AUTO_TEST_CASE(a_command_is_found_however_it_is_nested) {
  const CommandRules denying{{"git push"}, {}};
  const CommandRules allowing{{}, Texts{"echo", "git status"}};
  const Texts forms = nestings();
  std::mt19937 random{7};  // NOLINT(cert-msc*): a failure must repeat
  for (int round = 0; round < 2000; ++round) {
    std::string form = "@";
    for (auto levels = 1 + (random() % 4); levels > 0; --levels) {
      form = random() % 6 == 0 ? (random() % 2 == 0 ? "bash -lc " : "eval ") + shell_quoted(form)
                               : filled(forms[random() % forms.size()], form);
    }
    BOOST_TEST_CONTEXT(form) {
      for (const CommandRules* rules : {&denying, &allowing}) {
        BOOST_TEST(!passes(*rules, filled(form, "git push origin")));
        BOOST_TEST(passes(*rules, filled(form, "git status push")));
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(quotes_prefixes_and_wrappers_hide_nothing) {
  const CommandRules denying{{"git push"}, {}};
  const CommandRules allowing{{}, Texts{"git status", "cat", "sudo"}};
  for (const char* form :
       {"\"g\"i\\t '@'", "git \\\n @", "A=1 B='x y' 2>e git >o @", "cat `git @`", "cat \"`git @`\"",
        "cat `cat \\`git @\\``", "cat <<E\n'$(git @)'\nE", "cat <<-'E'\n\t'\n\tE\ngit @",
        "env -i -u A B=1 git @", "sudo -Eu me --group x git @", "time -p nohup git @",
        "timeout -k 1 --signal=9 5 git @", "xargs -n 1 -0 git @", "command exec -a x git @",
        "/bin/sh -e -o pipefail -c 'git @'", "nice -n5 -- git @"}) {
    BOOST_TEST_CONTEXT(form) {
      for (const CommandRules* rules : {&denying, &allowing}) {
        BOOST_TEST(!passes(*rules, filled(form, "push")));
        BOOST_TEST(passes(*rules, filled(form, "status")));
      }
    }
  }
  BOOST_TEST(!passes(denying, "/usr/bin/git push"));
  BOOST_TEST(!passes(denying, "env -S 'git push'"));
}

BOOST_AUTO_TEST_CASE(text_that_is_not_run_is_no_command) {
  const CommandRules rules{{"rm -rf *"}, {}};
  for (const char* text :
       {"echo rm -rf x", "echo '$(rm -rf x)'", "echo \"; rm -rf x \\$(rm -rf x)\"",
        "ls # ; rm -rf x", "cat <<E\nrm -rf x\nE", "cat <<'E'\n$(rm -rf x)\nE", "rm -rf",
        "rmdir -rf x", "command -v rm -rf x", "sh -c : rm -rf x"}) {
    BOOST_TEST(passes(rules, text), text);
  }
  BOOST_TEST(!passes(rules, "rm -rf /a/b"));
  BOOST_TEST(!passes(rules, "ls | xargs rm -rf"));
}

BOOST_AUTO_TEST_CASE(an_allow_list_refuses_what_it_cannot_vouch_for) {
  const CommandRules denying{{"git push"}, {}};
  const CommandRules allowing{{"git push"}, Texts{"l*", "git", "./run", "["}};
  std::string too_deep = "ls";
  for (int level = 0; level <= deepest_nesting; ++level) {
    too_deep = filled("ls $(@)", too_deep);
  }
  for (const std::string& text : Texts{"$X",
                                       "l$X",
                                       "l?",
                                       "{ls,x}",
                                       "./ls",
                                       "l/s",
                                       "run",
                                       "./env ls",
                                       "sudo ls",
                                       "env",
                                       "sh script",
                                       "ls | sh",
                                       "git $X",
                                       "eval \"ls $X\"",
                                       "timeout $X ls",
                                       "xargs env",
                                       "xargs -I % sh -c 'ls %'",
                                       "ls 'a",
                                       "ls \"a",
                                       "ls $(ls",
                                       "ls `ls",
                                       "ls ${a",
                                       "ls )",
                                       "ls <<E\na",
                                       too_deep}) {
    BOOST_TEST(!passes(allowing, text), text);
    BOOST_TEST(passes(denying, text), text);
  }
  BOOST_TEST(passes(allowing, "[ -f a ] && ./run $X *.c; git log $X"));
  BOOST_TEST(!passes(allowing, "git push"));
}

BOOST_AUTO_TEST_CASE(any_text_gets_a_verdict) {
  const CommandRules rules{{"rm"}, Texts{"ls"}};
  const Texts pieces{"$(",   "$((",   "${",    "(",      ")",  "}", "`",  "'", "\"",
                     "\\",   "<<",    "<(",    "\n",     ";;", " ", "a=", "1", "case ",
                     " in ", "eval ", "env -", "sh -c ", "$'", "#", "{,"};
  std::mt19937 random{7};  // NOLINT(cert-msc*)
  for (int round = 0; round < 5000; ++round) {
    std::string text = "rm;";
    for (auto count = random() % 30; count > 0; --count) {
      text += pieces[random() % pieces.size()];
    }
    BOOST_TEST(!passes(rules, text), text);
  }
  for (const std::string& piece : pieces) {
    std::string text = "rm;";
    while (text.size() < 200'000) {
      text += piece;
    }
    BOOST_TEST(!passes(rules, text), piece);
    BOOST_TEST(!passes(CommandRules{{}, Texts{}}, text), piece);
  }
}

BOOST_AUTO_TEST_SUITE_END()
