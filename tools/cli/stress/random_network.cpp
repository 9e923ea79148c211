#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tools/cli/stress/random_program.h"

namespace relight::stress {
namespace {

/// The tolerance is far above what a few float32 layers round, and far below what one wrong term
/// does.
constexpr double tolerance = 1e-4;

/// The optimizer folds these into constants, and then treats them as it does a model's weights.
constexpr std::string_view weights_helper =
    R"(def weights(sizes: List[int], count: int, scale: float, like: Tensor):
  pool = torch.sin(torch.arange(4093) * torch.arange(4093) * scale) * scale
  pools = [pool for _ in range((count + 4092) // 4093)]
  return torch.cat(pools)[:count].view(sizes).to(like.dtype)

)";

/// `forward(x, w, flag)` works on `y`, which starts as `x`. `w` is an operand for the first layer.
class NetworkWriter {
 public:
  explicit NetworkWriter(Dice& dice) : dice_(dice) {}

  RandomProgram write() {
    (this->*dice_.pick({&NetworkWriter::products, &NetworkWriter::convolutions,
                        &NetworkWriter::convolutions, &NetworkWriter::attention}))();
    return {fmt::format("{}def forward(x: Tensor, w: Tensor, flag: int):\n  kept = [w]\n  y = x\n"
                        "{}  return y, kept\n",
                        weights_helper, body_),
            calls(), tolerance};
  }

 private:
  void products() {
    int width = features();
    x_ = {dice_.between(1, 3), dice_.pick({1, 5, 13, 24, 70}), width};
    varying_ = {0, 1};
    for (int layer = 0, layers = dice_.between(1, 2); layer < layers; ++layer) {
      const int next = features();
      const std::string matrix = operand(layer, {next, width});
      const std::string bias = constant({next}, 1);
      line(fmt::format(
          fmt::runtime(
              dice_.pick({"y = torch.linear(y, {0}, {1})", "y = torch.linear(y, {0})",
                          "y = y @ {0}.t()", "y = ({0} @ y.transpose(1, 2)).transpose(1, 2)",
                          "y = torch.addmm({1}, y.flatten(0, 1), {0}.t(), alpha=0.5).unsqueeze(0)",
                          "y = torch.linear(y, {0}).tanh() * torch.linear(y * y, {0}, {1})"})),
          matrix, bias));
      if (dice_.one_in(4))
        add_in_place(fmt::format("torch.linear(y, {})", constant({next, next}, next)));
      interlude();
      width = next;
    }
  }

  void convolutions() {
    const int rank = dice_.pick({1, 2, 2, 2, 2, 3});
    int channels = dice_.pick({3, 8, 16, 20, 32});
    x_ = {dice_.between(1, 2), channels};
    varying_ = {0};
    for (int dim = 0; dim < rank; ++dim) {
      varying_.push_back(x_.size());
      x_.push_back(dice_.between(5, rank == 3 ? 6 : 18));
    }
    for (int layer = 0, layers = dice_.between(1, 2); layer < layers; ++layer) {
      const bool is_plain = dice_.one_in(2);
      const int groups = is_plain ? 1 : dice_.pick({1, channels, channels % 2 == 0 ? 2 : 1});
      const int next =
          groups == channels ? channels * dice_.between(1, 2) : dice_.pick({6, 16, 18, 24, 40});
      const int taps = is_plain ? 3 : dice_.between(1, 3);
      Sizes filters = {next, channels / groups};
      filters.resize(2 + rank, taps);
      const auto setting = [&](int least, int most) {
        Sizes numbers;
        for (int dim = 0; dim < rank; ++dim) numbers.push_back(dice_.between(least, most));
        return sizes_text(numbers);
      };
      const std::vector<std::string> arguments = {
          operand(layer, filters), dice_.one_in(3) ? "None" : constant({next}, 1),
          setting(1, is_plain ? 1 : 2), setting(0, 2), setting(1, is_plain ? 1 : 2)};
      line(fmt::format("y = torch.conv{}d(y, {}, {})", rank, fmt::join(arguments, ", "), groups));
      if (dice_.one_in(5)) {
        line(fmt::format(
            "y = torch.batch_norm(y, {0}, None, {0}, {0}.abs() + 1, False, 0., 0., False)",
            constant({next}, 1)));
      }
      if (rank == 2 && dice_.one_in(6)) {
        const int side = dice_.pick({1, 3});
        add_in_place(fmt::format("torch.conv2d(y, {}, None, 1, {})",
                                 constant({next, next, side, side}, int64_t{next} * side * side),
                                 side / 2));
      }
      if (rank == 2 && dice_.one_in(5)) line("y = torch.max_pool2d(y, 2, 2, 1)");
      interlude();
      channels = next;
    }
  }

  void attention() {
    const int depth = dice_.pick({8, 16, 20, 64});
    x_ = {dice_.between(1, 3), dice_.pick({1, 2, 3, 8}), dice_.pick({9, 24, 50, 100}), depth};
    w_ = x_;
    varying_ = {0, dice_.pick<size_t>({1, 2, 2})};
    is_w_like_x_ = true;
    line(dice_.pick({"v = w", "v = w * 0.5", "v = x + 1",
                     "v = w.transpose(0, 1).contiguous().transpose(0, 1)"}));
    if (dice_.one_in(3)) {
      line(fmt::format("y = torch.scaled_dot_product_attention(y, w, v, None, 0., {})",
                       dice_.pick({"True", "False"})));
    } else {
      line(fmt::format("y = y @ {}.transpose(-1, -2) / {}",
                       dice_.pick({"w", "w", "w[:1]", "w[:, :1]"}), depth));
      if (dice_.one_in(3))
        line(dice_.pick({"y = y + y[:1, :1]", "y = y.tril()", "y = y.transpose(-1, -2)",
                         "y = y + w[..., :1]"}));
      if (dice_.one_in(3)) interlude();
      line(dice_.pick({"y = y.softmax(-1)", "y = y.softmax(-1)", "y = y.softmax(-2)",
                       "y = y.softmax(1)", "y = y.tanh()"}));
      if (dice_.one_in(4)) interlude();
      line(dice_.pick(
          {"y = y @ v", "y = y @ v", "y = y @ v + x", "y = v.transpose(-1, -2) @ y", "y = y @ y"}));
    }
    if (dice_.one_in(2)) line("y = y.transpose(1, 2).flatten(2)");
    interlude();
  }

  /// Whatever might come between two kernels, or see what one hands to the next.
  void interlude() {
    for (int count = dice_.below(3); count > 0; --count) {
      line(dice_.pick({"y = y.relu()", "y = y.tanh() + y", "y.relu_()", "kept.append(y)",
                       "kept.append(y[:, 1:])", "kept.append(y.transpose(1, 2) * 2)",
                       "kept.append(y.mean(-1))", "kept.append(y.flatten(1) + 1)", "x.neg_()",
                       "w.neg_()", "y[:, 0] = 1", "y = y - y.mean(1, True)", "y = y.contiguous()",
                       "y = torch.cat([y, y * 0.5])", "y = y * 2 if flag else y",
                       "y = y * 2 if bool(y.abs().sum() > 1e30) else y", "print(y.size())"}));
    }
  }

  /// The write must wait until the product has read all of `y`.
  void add_in_place(const std::string& product) {
    line(dice_.pick({"kept.append(y)", "kept.append(y[:1])", "x.neg_()"}));
    line(fmt::format("y.{}_({})", dice_.pick({"add", "copy"}), product));
  }

  int features() { return dice_.pick({7, 16, 33, 48, 64, 100, 256}); }

  /// The weights of a layer, which may be the argument `w` for the first.
  std::string operand(int layer, const Sizes& sizes) {
    if (layer == 0) w_ = sizes;
    if (layer == 0 && dice_.one_in(3)) return "w";
    return constant(sizes, element_count(sizes) / sizes[0]);
  }

  std::string constant(const Sizes& sizes, int64_t terms) {
    return fmt::format("weights({}, {}, {:.3f}, x)", sizes_text(sizes), element_count(sizes),
                       1 / std::sqrt(terms));
  }

  void line(const std::string& code) { body_ += "  " + code + "\n"; }

  std::vector<Call> calls() {
    constexpr int alike_calls = 3;
    const DType dtype = dice_.one_in(4)
                            ? dice_.pick({DType::float64, DType::float16, DType::bfloat16})
                            : DType::float32;
    const bool sizes_vary = dice_.one_in(2);
    const bool is_strided = dice_.one_in(4);
    const uint64_t stride_seed = dice_.below(1000);
    std::vector<Call> calls;
    for (int call = 0; call < alike_calls + 2; ++call) {
      Sizes sizes = x_;
      for (const size_t dim : varying_) {
        if (sizes_vary && call > 0) sizes[dim] += dice_.below(dim == 0 ? 2 : 4);
        if (sizes_vary && call >= alike_calls && dice_.one_in(6)) sizes[dim] = dice_.below(4);
      }
      // The same throws make the same kind of layout in each call.
      const Tensor x = Dice(stride_seed).tensor(dtype, sizes, is_strided);
      calls.push_back(
          {x, dice_.tensor(dtype, is_w_like_x_ ? sizes : w_, false), call == alike_calls ? 1 : 0});
    }
    return calls;
  }

  Dice& dice_;
  std::string body_;
  Sizes x_;
  Sizes w_;
  bool is_w_like_x_ = false;
  /// The dimensions of `x` that may differ between calls.
  std::vector<size_t> varying_;
};

}  // namespace

RandomProgram random_network(Dice& dice) { return NetworkWriter(dice).write(); }

}  // namespace relight::stress
