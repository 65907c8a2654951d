#include "guest/search/required_words.hpp"

#include <re2/filtered_re2.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <numeric>

#include "guest/files/text_codec.hpp"

namespace envhost::guest {
namespace {

constexpr int shortest_word = 3;
// With more words, RE2 alone is as quick.
constexpr std::size_t most_words = 16;
constexpr std::size_t most_atoms = 256;
// Setting this bit makes a letter lower case. Other bytes then match too often, and never too
// rarely.
constexpr char case_bit = 0x20;

using Lanes = char __attribute__((vector_size(16)));

Lanes folded_at(const char* place) {
  Lanes lanes;
  std::memcpy(&lanes, place, sizeof lanes);
  return lanes | case_bit;
}

}  // namespace

std::optional<RequiredWords> RequiredWords::of(const std::string& pattern,
                                               const RE2::Options& options) {
  re2::FilteredRE2 filter{shortest_word};
  int id = 0;
  std::vector<std::string> atoms;
  if (filter.Add(pattern, options, &id) != RE2::NoError) {
    return {};
  }
  filter.Compile(&atoms);
  std::vector<int> skipped;
  const auto can_match_with_only_those = [&] {
    std::vector<int> possible;
    filter.AllPotentials(skipped, &possible);
    return !possible.empty();
  };
  if (atoms.size() > most_atoms || can_match_with_only_those()) {
    return {};
  }
  // Where a match needs several atoms, one will do, and a longer one is rarer.
  std::vector<int> order(atoms.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int index) { return atoms[index].size(); });
  RequiredWords required;
  for (const int index : order) {
    if (is_ascii(atoms[index])) {
      skipped.push_back(index);
      if (can_match_with_only_those()) {
        skipped.pop_back();
        required.add(atoms[index]);
      }
    }
  }
  return required.words_.size() <= most_words ? std::optional{std::move(required)} : std::nullopt;
}

void RequiredWords::add(std::string text) {
  constexpr std::string_view commonest_first = " etirasno_clpdumf*(),;/.hgbyv";
  std::vector<std::size_t> places(text.size());
  std::iota(places.begin(), places.end(), 0);
  std::ranges::stable_sort(places, std::greater{},
                           [&](std::size_t at) { return commonest_first.find(text[at]); });
  longest_ = std::max(longest_, text.size());
  words_.push_back({std::move(text), places.at(0), places.at(1)});
}

bool RequiredWords::has_word_at(std::string_view text, std::size_t at) const {
  return std::ranges::any_of(words_, [&](const Word& word) {
    return text.size() - at >= word.text.size() &&
           ::strncasecmp(&text[at], word.text.data(), word.text.size()) == 0;
  });
}

std::size_t RequiredWords::find(std::string_view text, std::size_t from) const {
  struct Probe {
    Lanes first;
    Lanes second;
  };
  std::array<Probe, most_words> probes;  // NOLINT(*-member-init): it is filled as far as it is read
  for (std::size_t index = 0; index < words_.size(); ++index) {
    const Word& word = words_[index];
    probes[index] = {(Lanes{} + word.text[word.first]) | case_bit,
                     (Lanes{} + word.text[word.second]) | case_bit};
  }
  for (; from + longest_ + sizeof(Lanes) <= text.size(); from += sizeof(Lanes)) {
    Lanes hits{};
    for (std::size_t index = 0; index < words_.size(); ++index) {
      hits |= (folded_at(&text[from + words_[index].first]) == probes[index].first) &
              (folded_at(&text[from + words_[index].second]) == probes[index].second);
    }
    const auto halves = std::bit_cast<std::array<std::uint64_t, 2>>(hits);
    for (std::size_t lane = 0; (halves[0] | halves[1]) != 0 && lane < sizeof(Lanes); ++lane) {
      if (hits[lane] != 0 && has_word_at(text, from + lane)) {
        return from + lane;
      }
    }
  }
  for (; from < text.size(); ++from) {
    if (has_word_at(text, from)) {
      return from;
    }
  }
  return std::string_view::npos;
}

}  // namespace envhost::guest
