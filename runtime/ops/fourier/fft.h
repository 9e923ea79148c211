#pragma once

#include <complex>
#include <cstdint>
#include <memory>

namespace relight {

/// The forward, unscaled discrete Fourier transform of one length, in O(n log n) whatever its
/// factors are. It is for one thread, and `to` never overlaps `from`.
class Fft {
 public:
  using Complex = std::complex<double>;
  static constexpr int64_t longest = int64_t{1} << 29;
  static constexpr int64_t longest_kept = 8192;

  /// `length` is from 1 to `longest`.
  explicit Fft(int64_t length);
  ~Fft();

  /// Each thread keeps its last short transform, since planning one costs more than running it.
  static std::shared_ptr<Fft> of_length(int64_t length);

  void transform(Complex* to, const Complex* from);
  /// Gives only the first `length / 2 + 1` numbers, which the others mirror.
  void transform(Complex* to, const double* from);

 private:
  class Plan;

  std::unique_ptr<Plan> plan_;
};

}  // namespace relight
