#include "runtime/ops/products/einsum_equation.h"

#include <algorithm>
#include <string>
#include <vector>

#include "runtime/support/error.h"

namespace relight {
namespace {

/// A letter's code, or for a dimension under an ellipsis its negative distance from that one's end.
using Subscripts = std::vector<int64_t>;

constexpr std::string_view ellipsis = "...";

int64_t letter_count(std::string_view term) {
  return std::ssize(term) - (term.find(ellipsis) == term.npos ? 0 : std::ssize(ellipsis));
}

/// An ellipsis stands for `covered` dimensions.
Subscripts subscripts_of(std::string_view term, int64_t covered) {
  Subscripts subscripts;
  const size_t dots = term.find(ellipsis);
  for (size_t at = 0; at < term.size(); ++at) {
    if (at == dots) {
      for (int64_t dim = -covered; dim < 0; ++dim) subscripts.push_back(dim);
      at += ellipsis.size() - 1;
      continue;
    }
    const char letter = term[at];
    check((letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z'),
          "einsum(): subscripts must be in [a-zA-Z], with at most one ellipsis for each operand");
    subscripts.push_back(letter);
  }
  return subscripts;
}

std::vector<Subscripts> operand_subscripts(std::string_view terms, const Sizes& ranks) {
  const int64_t count = std::ranges::count(terms, ',') + 1;
  check(count == std::ssize(ranks), "einsum(): the equation has {} operands, but {} were provided",
        count, ranks.size());
  std::vector<Subscripts> operands;
  for (const int64_t rank : ranks) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    operands.push_back(subscripts_of(term, rank - letter_count(term)));
    check(std::ssize(operands.back()) == rank,
          "einsum(): the subscripts '{}' do not match an operand with {} dimensions", term, rank);
  }
  return operands;
}

/// Without an arrow, the result has the ellipsis and then the letters that occur once, in order.
Subscripts implied_result(const Subscripts& all, int64_t covered) {
  Subscripts result = subscripts_of(ellipsis, covered);
  for (const int64_t subscript : all) {
    if (subscript > 0 && std::ranges::count(all, subscript) == 1) result.push_back(subscript);
  }
  std::ranges::sort(result);
  return result;
}

}  // namespace

EinsumEquation EinsumEquation::parse(std::string_view text, const Sizes& ranks) {
  std::string equation(text);
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::vector<Subscripts> operands = operand_subscripts(equation.substr(0, arrow), ranks);

  Subscripts all;
  for (const Subscripts& operand : operands) all.insert(all.end(), operand.begin(), operand.end());
  const int64_t covered = all.empty() ? 0 : -std::ranges::min(all);
  Subscripts labeled = arrow == equation.npos ? implied_result(all, covered)
                                              : subscripts_of(equation.substr(arrow + 2), covered);
  for (const int64_t subscript : labeled) {
    check(std::ranges::count(labeled, subscript) == 1 && std::ranges::count(all, subscript) > 0,
          "einsum(): an output subscript must appear once there, and in some operand");
  }

  const int64_t result_rank = std::ssize(labeled);
  EinsumEquation parsed = {.lifetimes = Sizes(result_rank, std::ssize(operands) + 1)};
  for (int64_t index = 0; index < std::ssize(operands); ++index) {
    for (const int64_t subscript : operands[index]) {
      const int64_t label = std::ranges::find(labeled, subscript) - labeled.begin();
      if (label == std::ssize(labeled)) labeled.push_back(subscript);
      parsed.labels.push_back(label);
      parsed.lifetimes.resize(labeled.size());
      if (label >= result_rank) parsed.lifetimes[label] = index + 1;
    }
  }
  return parsed;
}

}  // namespace relight
