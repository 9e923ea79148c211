#pragma once

// Arguments for any operator, by the names and the types of its parameters.

#include <algorithm>
#include <functional>

#include <sys/wait.h>
#include <unistd.h>

#include "tests/libtorch/show.h"

/// Each number gives another choice of arguments. The recording finds one that libtorch accepts.
class Sample {
 public:
  static constexpr int count = 32;

  explicit Sample(int number)
      : kind_(kinds[number % kinds.size()]), style_(number / kinds.size()) {}

  torch::Tensor tensor(std::string_view name) {
    const bool is_first = made_++ == 0;
    const bool is_vector =
        !is_first &&
        (style_ == 1 || is_among(name, {"bias", "running_mean", "running_var", "vec"}));
    const std::vector<int64_t> sizes(is_among(name, {"value", "fill_value"}) ? 0
                                     : is_vector                             ? 1
                                                                             : kind_.rank,
                                     3);
    const torch::Tensor places = torch::arange(torch::ones(sizes).numel()).view(sizes);
    if (is_among(name, {"mask", "condition"})) return places % 2 == 0;
    if (is_among(name, {"index", "indices", "offsets", "repeats"}) ||
        (name == "target" && style_ == 1))
      return places % 3;
    if (kind_.dtype == torch::kLong || kind_.dtype == torch::kBool)
      return ((places + made_) % 3).to(kind_.dtype);
    // These have no ties and lie between 0 and 1. As a matrix, they are symmetric only in one
    // style.
    const torch::Tensor waves =
        ((places * places * 1.7 + made_).to(torch::kDouble).sin() * 0.35 + 0.55).to(kind_.dtype);
    return style_ == 3 && waves.dim() == 2 ? waves.mm(waves.t()) + torch::eye(3) : waves;
  }

  std::vector<torch::Tensor> tensors() { return {tensor(""), tensor("")}; }

  static int64_t integer(std::string_view name) {
    return is_among(name,
                    {"dim", "dim0", "axis", "axis0", "start", "low", "from", "source", "dimension"})
               ? 0
           : is_among(name, {"high", "to", "steps", "n", "k", "row", "col", "window_length"}) ? 2
                                                                                              : 1;
  }

  std::vector<int64_t> integers(std::string_view name) const {
    if (is_among(name, {"dim", "dims", "source", "destination"}) && style_ < 2) return {0};
    if (is_among(name, {"size", "shape", "repeats"})) return std::vector<int64_t>(kind_.rank, 3);
    const size_t spatial = std::max(kind_.rank - 2, 1);
    if (name == "padding" || name == "output_padding")
      return std::vector<int64_t>(style_ == 2 ? 2 * spatial : spatial, style_ == 2 ? 1 : 0);
    return std::vector<int64_t>(name == "pad" ? 2 : spatial,
                                is_among(name, {"kernel_size", "output_size", "pad"}) ? 2 : 1);
  }

  c10::Scalar scalar() const {
    return kind_.dtype == torch::kFloat && style_ == 0 ? c10::Scalar(0.75) : c10::Scalar(2);
  }

  static std::string_view text(std::string_view name) {
    return name == "reduce"          ? "sum"
           : name == "rounding_mode" ? "floor"
           : name == "equation"      ? "ij,jk"
           : name == "indexing"      ? "xy"
                                     : "fro";
  }

 private:
  struct Kind {
    torch::Dtype dtype;
    int rank;
  };
  static constexpr std::array<Kind, 8> kinds = {{{torch::kFloat, 2},
                                                 {torch::kFloat, 1},
                                                 {torch::kFloat, 3},
                                                 {torch::kFloat, 4},
                                                 {torch::kFloat, 5},
                                                 {torch::kLong, 1},
                                                 {torch::kFloat, 0},
                                                 {torch::kComplexFloat, 2}}};

  static bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
    return std::find(names.begin(), names.end(), name) != names.end();
  }

  Kind kind_;
  size_t style_;
  int made_ = 0;
};

using Call = std::string (*)(Sample&);

inline std::string outcome_with(int number, Call call) {
  torch::manual_seed(0);
  Sample sample(number);
  return outcome_of([&] { return call(sample); });
}

/// Some of libtorch's operators crash on arguments that do not fit, so a child process tries them.
inline bool is_accepted(int number, Call call) {
  const pid_t child = fork();
  if (child == 0) _exit(outcome_with(number, call) == "throws" ? 1 : 0);
  int status = 0;
  return waitpid(child, &status, 0) == child && status == 0;
}

/// Prints a call's outcome with this sample, or for -1 with the first that is accepted. Where none
/// is, the call has shown only that it compiles.
inline void show_call(const char* label, int number, Call call) {
  if (number < 0) {
    for (number = 0; number < Sample::count && !is_accepted(number, call);) ++number;
  }
  std::cout << label << " with sample " << number << " => "
            << (number < Sample::count ? outcome_with(number, call) : "compiles") << "\n";
}
