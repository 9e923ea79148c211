#pragma once

// What hosts use of `torch::nn` to prepare a model's inputs and to read its outputs.

#include <string_view>
#include <vector>

#include <relight/torch/tensor.h>

namespace torch {
inline namespace on_relight {

struct PaddingMode {
  std::string_view name;
};
inline constexpr PaddingMode kConstant{"constant"}, kReflect{"reflect"}, kReplicate{"replicate"},
    kCircular{"circular"};

}  // namespace on_relight
}  // namespace torch

/// Declares an option with its setter and its getter.
#define RELIGHT_OPTION(Type, name, initial) \
  auto& name(Type given) {                  \
    name##_ = given;                        \
    return *this;                           \
  }                                         \
  Type name() const { return name##_; }     \
  Type name##_ = initial

namespace torch::nn::functional {
inline namespace on_relight {

struct PadFuncOptions {
  PadFuncOptions(std::vector<int64_t> sizes) : pad(std::move(sizes)) {}

  std::vector<int64_t> pad;
  RELIGHT_OPTION(PaddingMode, mode, kConstant);
  RELIGHT_OPTION(double, value, 0);
};

inline Tensor pad(const Tensor& input, const PadFuncOptions& options) {
  return at::pad(input, options.pad, options.mode().name,
                 options.value() != 0 ? std::optional(options.value()) : nullopt);
}

struct SoftmaxFuncOptions {
  SoftmaxFuncOptions(int64_t dim) : dim_(dim) {}

  RELIGHT_OPTION(int64_t, dim, 0);
  RELIGHT_OPTION(std::optional<Dtype>, dtype, nullopt);
};
using LogSoftmaxFuncOptions = SoftmaxFuncOptions;

inline Tensor softmax(const Tensor& input, const SoftmaxFuncOptions& options) {
  return input.softmax(options.dim(), options.dtype());
}
inline Tensor log_softmax(const Tensor& input, const LogSoftmaxFuncOptions& options) {
  return input.log_softmax(options.dim(), options.dtype());
}

struct NormalizeFuncOptions {
  RELIGHT_OPTION(double, p, 2);
  RELIGHT_OPTION(int64_t, dim, 1);
  RELIGHT_OPTION(double, eps, 1e-12);
};

inline Tensor normalize(const Tensor& input, const NormalizeFuncOptions& options = {}) {
  return input.div(input.norm(options.p(), options.dim(), true).clamp_min(options.eps()));
}

struct CosineSimilarityFuncOptions {
  RELIGHT_OPTION(int64_t, dim, 1);
  RELIGHT_OPTION(double, eps, 1e-8);
};

inline Tensor cosine_similarity(const Tensor& a, const Tensor& b,
                                const CosineSimilarityFuncOptions& options) {
  return at::cosine_similarity(a, b, options.dim(), options.eps());
}

inline Tensor one_hot(const Tensor& indices, int64_t classes = -1) {
  return at::one_hot(indices, classes);
}

}  // namespace on_relight
}  // namespace torch::nn::functional
#undef RELIGHT_OPTION

namespace torch::nn::utils::rnn {
inline namespace on_relight {

inline Tensor pad_sequence(TensorList sequences, bool batch_first = false,
                           double padding_value = 0) {
  return at::pad_sequence(sequences, batch_first, padding_value);
}

class PackedSequence {
 public:
  explicit PackedSequence(Tensor data, Tensor batch_sizes, Tensor sorted_indices = {})
      : data_(std::move(data)),
        batch_sizes_(std::move(batch_sizes)),
        sorted_indices_(std::move(sorted_indices)),
        unsorted_indices_(sorted_indices_.defined() ? sorted_indices_.argsort() : Tensor()) {}

  const Tensor& data() const { return data_; }
  const Tensor& batch_sizes() const { return batch_sizes_; }
  const Tensor& sorted_indices() const { return sorted_indices_; }
  const Tensor& unsorted_indices() const { return unsorted_indices_; }

 private:
  Tensor data_;
  Tensor batch_sizes_;
  Tensor sorted_indices_;
  Tensor unsorted_indices_;
};

inline PackedSequence pack_padded_sequence(Tensor input, Tensor lengths, bool batch_first = false,
                                           bool enforce_sorted = true) {
  lengths = lengths.to(kLong);
  Tensor order;
  if (!enforce_sorted) {
    std::tie(lengths, order) = lengths.sort(-1, true);
    order = order.to(input.device());
    input = input.index_select(batch_first ? 0 : 1, order);
  }
  auto [data, batch_sizes] = relight::libtorch::call_for<std::tuple<Tensor, Tensor>>(
      "aten::_pack_padded_sequence.", {input, lengths, batch_first});
  return PackedSequence(std::move(data), std::move(batch_sizes), std::move(order));
}

}  // namespace on_relight
}  // namespace torch::nn::utils::rnn
