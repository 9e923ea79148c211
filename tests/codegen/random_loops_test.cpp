// Random webs of reductions, in integers so that their order does not matter, against tables of
// each value at each point.

#include <algorithm>
#include <array>
#include <deque>
#include <limits>
#include <optional>
#include <random>
#include <span>
#include <vector>

#include <gtest/gtest.h>

#include "tests/codegen/draft.h"

namespace relight {
namespace {

using Numbers = Draft::Numbers;

class RandomKernel {
 public:
  RandomKernel(Style style, uint64_t seed)
      : random_(seed),
        axes_{pick({1, 3}), pick({1, 5, 19})},
        loops_{Numbers{pick({1, 2}), pick({1, 3, 35})}, Numbers{pick({1, 3}), pick({2, 8, 70})}},
        draft_(style, axes_) {
    for (const Numbers& extents : loops_) draft_.loop(extents);
    for (uint32_t input = 0; input < 5; ++input) {
      add_input(input < 4 ? std::optional(input % 2) : std::nullopt);
    }
    for (int step = 0; step < 24; ++step) step % 4 == 3 ? add_reduction() : add_operation();
  }

  void check_last_values() {
    std::deque<Array> outputs;
    const auto last = std::span(nodes_).last(5);
    for (const Node& node : last) {
      const int64_t points = point_count(node.loop);
      Draft::Place place = {{axes_[1] * points, points}, node.loop};
      if (node.loop) place.loop_strides = {loops_.at(*node.loop)[1], 1};
      draft_.write(outputs.emplace_back(DType::int32, node.table.size()), place, node.expr);
    }
    draft_.run();
    for (size_t output = 0; const Node& node : last) {
      for (int64_t index = 0; const int32_t expected : node.table) {
        ASSERT_EQ(outputs[output][index++], expected) << print_kernel(draft_.kernel());
      }
      ++output;
    }
  }

 private:
  struct Node {
    Expr expr;
    std::optional<uint32_t> loop;
    /// By the points of the axes, and then those of the loop.
    std::vector<int32_t> table;
  };

  int64_t pick(const Numbers& choices) { return choices[random_() % choices.size()]; }
  int64_t row_count() const { return axes_[0] * axes_[1]; }
  int64_t point_count(std::optional<uint32_t> loop) const {
    return loop ? loops_.at(*loop)[0] * loops_.at(*loop)[1] : 1;
  }
  int32_t at(const Node& node, int64_t row, int64_t point) const {
    return node.table[node.loop ? row * point_count(node.loop) + point : row];
  }

  /// One that may be used in `loop`, and more often a recent one.
  Node pick_node(std::optional<uint32_t> loop) {
    while (true) {
      const Node& node = nodes_[std::max(random_() % nodes_.size(), random_() % nodes_.size())];
      if (!loop || !node.loop || node.loop == loop) return node;
    }
  }

  void add_input(std::optional<uint32_t> loop) {
    const Array& array = inputs_.emplace_back(
        DType::int32, 400, [&](int64_t) { return static_cast<double>(random_() % 201) - 100; });
    const Numbers strides = {pick({0, 7}), pick({0, 1, 2}), pick({0, 40}), pick({0, 1, 1, 3})};
    Draft::Place place = {{strides[0], strides[1]}, loop};
    if (loop) place.loop_strides = {strides[2], strides[3]};
    Node node = {draft_.read(array, place), loop};
    const int64_t width = loop ? loops_.at(*loop)[1] : 1;
    for (int64_t row = 0; row < row_count(); ++row) {
      for (int64_t point = 0; point < point_count(loop); ++point) {
        node.table.push_back(array[row / axes_[1] * strides[0] + row % axes_[1] * strides[1] +
                                   point / width * strides[2] + point % width * strides[3]]);
      }
    }
    nodes_.push_back(node);
  }

  /// The quotient is costly enough to be saved, and keeps the values small.
  void add_operation() {
    const Node a = pick_node({});
    const Node b = pick_node(a.loop);
    const bool divides = random_() % 2 == 0;
    Node node = {divides ? (a.expr + b.expr) / 3 : a.expr ^ b.expr, a.loop ? a.loop : b.loop};
    for (int64_t row = 0; row < row_count(); ++row) {
      for (int64_t point = 0; point < point_count(node.loop); ++point) {
        const int32_t x = at(a, row, point);
        const int32_t y = at(b, row, point);
        node.table.push_back(divides ? (x + y) / 3 : x ^ y);
      }
    }
    nodes_.push_back(node);
  }

  void add_reduction() {
    const uint32_t loop = random_() % 2;
    const Node term = pick_node(loop);
    const bool adds = random_() % 2 == 0;
    constexpr int32_t least = std::numeric_limits<int32_t>::min();
    Node node = {adds ? draft_.sum(loop, term.expr) & 255
                      : draft_.reduce(loop, term.expr, Primitive::maximum, least)};
    for (int64_t row = 0; row < row_count(); ++row) {
      int32_t total = adds ? 0 : least;
      for (int64_t point = 0; point < point_count(loop); ++point) {
        total = adds ? (total + at(term, row, point)) & 255 : std::max(total, at(term, row, point));
      }
      node.table.push_back(total);
    }
    nodes_.push_back(node);
  }

  std::mt19937_64 random_;
  Numbers axes_;
  std::array<Numbers, 2> loops_;
  Draft draft_;
  std::deque<Array> inputs_;
  std::vector<Node> nodes_;
};

TEST(RandomLoops, MatchTheirTables) {
  const std::vector<Style> styles = Style::all();
  for (uint64_t seed = 0; seed < 64; ++seed) {
    RandomKernel kernel(styles[seed % styles.size()], seed);
    ASSERT_NO_FATAL_FAILURE(kernel.check_last_values()) << "seed " << seed;
  }
}

}  // namespace
}  // namespace relight
