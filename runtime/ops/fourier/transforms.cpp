// `torch.fft`. Transforms run in double precision, one dimension after the other.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "runtime/operator/define.h"
#include "runtime/operator/dtype_gate.h"
#include "runtime/ops/creation/factories.h"
#include "runtime/ops/fourier/families.h"
#include "runtime/ops/fourier/fft.h"
#include "runtime/shape/dims.h"
#include "runtime/support/thread_pool.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

using Complex = Fft::Complex;

constexpr int64_t elements_worth_a_thread = 4096;
/// Each task plans a long transform anew.
constexpr int64_t elements_worth_a_plan = 65536;

/// Which end of a transform is real. The other end then holds half of its last dimension.
enum class RealEnd : uint8_t { neither, input, output };
enum class Direction : uint8_t { forward, inverse };
/// What a result is divided by. The numbers are PyTorch's.
enum class Divisor : uint8_t { one, root_of_length, length };

struct Transform {
  RealEnd real_end;
  Direction direction;
  Divisor divisor = Divisor::one;
};

/// A dimension, and the length of the signal along it.
struct Axis {
  int64_t dim;
  int64_t length;
};

constexpr int64_t half_length(int64_t length) { return length / 2 + 1; }

Tensor swapped_with_last(const Tensor& tensor, int64_t dim) {
  Layout layout = tensor.layout();
  std::swap(layout.sizes[dim], layout.sizes.back());
  std::swap(layout.strides[dim], layout.strides.back());
  return tensor.view(std::move(layout));
}

Tensor empty_lines(DType dtype, Sizes sizes, int64_t length) {
  sizes.back() = length;
  return Tensor::empty(dtype, std::move(sizes));
}

/// A contiguous copy whose last dimension is cut, or padded with zeros, to `length`.
Tensor resized_lines(const Tensor& tensor, DType dtype, int64_t length) {
  Tensor lines = empty_lines(dtype, tensor.sizes(), length);
  const int64_t kept = std::min(length, tensor.sizes().back());
  const auto start_of = [&](const Tensor& whole) {
    return whole.view(narrowed<int64_t>(whole.layout(), whole.rank() - 1, 0, kept));
  };
  if (kept < length) std::fill_n(lines.bytes(), lines.storage()->size(), std::byte{0});
  copy_elements(start_of(lines), start_of(tensor));
  return lines;
}

/// An inverse transform is the conjugate of the forward transform of the conjugate.
class LineTransformer {
 public:
  LineTransformer(Transform transform, int64_t length)
      : fft_(Fft::of_length(length)),
        length_(length),
        sign_(transform.direction == Direction::forward ? 1 : -1),
        scale_(std::pow(static_cast<double>(length), -0.5 * static_cast<int>(transform.divisor))),
        signal_(length),
        spectrum_(length) {}

  void operator()(Complex* to, const Complex* from) {
    read(from, length_);
    fft_->transform(to, signal_.data());
    finish(to, length_);
  }

  void operator()(Complex* to, const double* from) {
    fft_->transform(to, from);
    // These two are real, and a rounding error in them could turn a phase of pi into -pi.
    to[0].imag(0);
    if (length_ % 2 == 0) to[length_ / 2].imag(0);
    finish(to, half_length(length_));
  }

  void operator()(double* to, const Complex* from) {
    read(from, half_length(length_));
    for (int64_t index = half_length(length_); index < length_; ++index) {
      signal_[index] = std::conj(signal_[length_ - index]);
    }
    fft_->transform(spectrum_.data(), signal_.data());
    for (int64_t index = 0; index < length_; ++index) to[index] = scale_ * spectrum_[index].real();
  }

 private:
  Complex directed(Complex z) const { return {z.real(), sign_ * z.imag()}; }

  void read(const Complex* from, int64_t count) {
    for (int64_t index = 0; index < count; ++index) signal_[index] = directed(from[index]);
  }

  void finish(Complex* to, int64_t count) const {
    for (Complex& z : std::span(to, count)) z = scale_ * directed(z);
  }

  std::shared_ptr<Fft> fft_;
  int64_t length_;
  double sign_;
  double scale_;
  std::vector<Complex> signal_;
  std::vector<Complex> spectrum_;
};

template <class To, class From>
Tensor transform_along(const Tensor& tensor, Axis axis, Transform transform) {
  constexpr bool is_from_real = std::is_same_v<From, double>;
  constexpr bool is_to_real = std::is_same_v<To, double>;
  const int64_t from_length = is_to_real ? half_length(axis.length) : axis.length;
  const int64_t to_length = is_from_real ? half_length(axis.length) : axis.length;
  const Tensor from = resized_lines(swapped_with_last(tensor, axis.dim),
                                    is_from_real ? DType::float64 : DType::complex128, from_length);
  const Tensor to =
      empty_lines(is_to_real ? DType::float64 : DType::complex128, from.sizes(), to_length);
  if (const int64_t lines = to.numel() / to_length; lines > 0) {
    const int64_t grain =
        ceil_div(axis.length <= Fft::longest_kept ? elements_worth_a_thread : elements_worth_a_plan,
                 axis.length);
    parallel_for(lines, grain, [&](int64_t begin, int64_t end) {
      LineTransformer transformer(transform, axis.length);
      for (int64_t line = begin; line < end; ++line) {
        transformer(to.data<To>() + line * to_length, from.data<From>() + line * from_length);
      }
    });
  }
  return swapped_with_last(to, axis.dim);
}

Tensor transformed(const Tensor& self, std::span<const Axis> axes, Transform transform) {
  const RealEnd real_end = transform.real_end;
  check(widened(self.dtype()) == self.dtype(), "a Fourier transform cannot take a tensor of {}",
        dtype_name(self.dtype()));
  check(real_end != RealEnd::input || !is_complex(self.dtype()),
        "this Fourier transform expects a real tensor, but got one of {}",
        dtype_name(self.dtype()));
  check(real_end == RealEnd::neither || !axes.empty(),
        "this Fourier transform needs at least one dimension");
  for (const auto [dim, length] : axes) {
    check(length >= 1 && length <= Fft::longest, "Invalid number of data points ({}) specified",
          length);
  }

  Tensor result = self;
  if (real_end == RealEnd::input) {
    result = transform_along<Complex, double>(result, axes.back(), transform);
  }
  for (const Axis axis : real_end == RealEnd::neither ? axes : axes.first(axes.size() - 1)) {
    result = transform_along<Complex, Complex>(result, axis, transform);
  }
  DType dtype = complex_dtype(self.dtype());
  if (real_end == RealEnd::output) {
    result = transform_along<double, Complex>(result, axes.back(), transform);
    dtype = real_dtype(dtype);
  }
  Tensor rounded = Tensor::empty(dtype, result.sizes());
  copy_elements(rounded, result);
  return rounded;
}

/// Without `dims`, the axes are the last dimensions. A length of -1 is the one that the tensor
/// suggests.
std::vector<Axis> axes_of(const Layout& self, const std::optional<Sizes>& lengths,
                          std::optional<Sizes> dims, RealEnd real_end) {
  if (!dims) {
    dims.emplace(lengths ? lengths->size() : self.sizes.size());
    std::iota(dims->begin(), dims->end(), -std::ssize(*dims));
  }
  check(!lengths || lengths->size() == dims->size(),
        "When given, dim and shape arguments must have the same length");
  named_dims(*dims, self.rank());
  std::vector<Axis> axes;
  for (size_t index = 0; index < dims->size(); ++index) {
    const int64_t dim = existing_dim((*dims)[index], self.rank());
    const bool is_half = real_end == RealEnd::output && index + 1 == dims->size();
    const int64_t suggested = is_half ? wrapping_mul(2, self.sizes[dim] - 1) : self.sizes[dim];
    axes.push_back({dim, lengths && (*lengths)[index] != -1 ? (*lengths)[index] : suggested});
  }
  return axes;
}

Divisor divisor_of(const std::optional<std::string>& norm, Direction direction) {
  const std::string name = norm.value_or("backward");
  if (name == "ortho") return Divisor::root_of_length;
  check(name == "forward" || name == "backward", "Invalid normalization mode: \"{}\"", name);
  return (name == "forward") == (direction == Direction::forward) ? Divisor::length : Divisor::one;
}

/// Defines the forms for one, two and any number of dimensions.
void define_transform(Registry& registry, std::string_view name, RealEnd real_end,
                      Direction direction) {
  registry.add(taking_complex(
      opaque(fmt::format("aten::fft_{}n(Tensor self, SymInt[1]? s=None, int[1]? dim=None, "
                         "str? norm=None) -> Tensor",
                         name),
             [=](const Tensor& self, const std::optional<Sizes>& lengths,
                 const std::optional<Sizes>& dims, const std::optional<std::string>& norm) {
               return transformed(self, axes_of(self.layout(), lengths, dims, real_end),
                                  {real_end, direction, divisor_of(norm, direction)});
             })));
  registry.add(composite(fmt::format("aten::fft_{}2(Tensor self, SymInt[1]? s=None, "
                                     "int[1] dim=[-2, -1], str? norm=None) -> Tensor",
                                     name),
                         fmt::format("return torch.fft_{}n(self, s, dim, norm)", name)));
  registry.add(composite(
      fmt::format("aten::fft_{}(Tensor self, SymInt? n=None, int dim=-1, str? norm=None) -> Tensor",
                  name),
      fmt::format(R"(
      if n is None:
          return torch.fft_{0}n(self, None, [dim], norm)
      if n < 1:
          raise RuntimeError("Invalid number of data points specified")
      return torch.fft_{0}n(self, [n], [dim], norm)
  )",
                  name)));
}

/// What `torch.export` decomposes the transforms into.
void define_core_transforms(Registry& registry) {
  registry.add(composite("relight::fft_norm(int normalization, bool forward) -> str", R"(
      if normalization == 1:
          return "ortho"
      return "forward" if (normalization == 2) == forward else "backward"
  )"));
  registry.add(composite(
      "aten::_fft_c2c(Tensor self, SymInt[] dim, int normalization, bool forward) -> Tensor", R"(
      norm = ops.relight.fft_norm(normalization, forward)
      if forward:
          return torch.fft_fftn(self, None, dim, norm)
      return torch.fft_ifftn(self, None, dim, norm)
  )"));
  registry.add(composite(
      "aten::_fft_r2c(Tensor self, int[] dim, int normalization, bool onesided) -> Tensor", R"(
      norm = ops.relight.fft_norm(normalization, True)
      if onesided:
          return torch.fft_rfftn(self, None, dim, norm)
      return torch.fft_fftn(self, None, dim, norm)
  )"));
  registry.add(composite(
      "aten::_fft_c2r(Tensor self, int[] dim, int normalization, SymInt last_dim_size) -> Tensor",
      R"(
      lengths = [-1] * (len(dim) - 1) + [last_dim_size]
      return torch.fft_irfftn(self, lengths, dim, ops.relight.fft_norm(normalization, False))
  )"));
}

void define_frequencies(Registry& registry) {
  for (const auto& [name, sign] : {std::pair{"fftshift", ""}, {"ifftshift", "-"}}) {
    registry.add(
        composite(fmt::format("aten::fft_{}(Tensor self, int[1]? dim=None) -> Tensor", name),
                  fmt::format(R"(
        dims = ops.relight.dim_range(0, self.dim()) if dim is None else dim
        return torch.roll(self, [{}(self.size(each) // 2) for each in dims], dims)
    )",
                              sign)));
  }
  for (const auto& [name, cycles] :
       {std::pair{"fftfreq", "(torch.arange(n) + n // 2) % max(n, 1) - n // 2"},
        {"rfftfreq", "torch.arange(n // 2 + 1)"}}) {
    registry.add(composite(factory_schema(fmt::format("aten::fft_{}(int n, float d=1.", name)),
                           fmt::format(R"(
        frequencies = ({}).double() / (n * d)
        return ops.relight.convert(frequencies, torch.float32 if dtype is None else dtype)
    )",
                                       cycles)));
  }
}

}  // namespace

void define_fourier_transforms(Registry& registry) {
  define_transform(registry, "fft", RealEnd::neither, Direction::forward);
  define_transform(registry, "ifft", RealEnd::neither, Direction::inverse);
  define_transform(registry, "rfft", RealEnd::input, Direction::forward);
  define_transform(registry, "irfft", RealEnd::output, Direction::inverse);
  define_transform(registry, "hfft", RealEnd::output, Direction::forward);
  define_transform(registry, "ihfft", RealEnd::input, Direction::inverse);
  define_core_transforms(registry);
  define_frequencies(registry);
}

}  // namespace relight
