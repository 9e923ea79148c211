#include "runtime/ops/fourier/fft.h"

#include <algorithm>
#include <bit>
#include <numbers>
#include <vector>

#include <unsupported/Eigen/FFT>

namespace relight {
namespace {

/// Eigen spends `p` steps on each element for a prime factor `p`.
constexpr int64_t largest_direct_factor = 31;

bool has_small_factors(int64_t length) {
  for (int64_t factor = 2; factor <= largest_direct_factor; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length == 1;
}

}  // namespace

/// A length with a large prime factor goes by Bluestein's way: as `2jk = j² + k² - (k - j)²`, the
/// transform is a convolution with a chirp, which can be padded to a power of two.
class Fft::Plan {
 public:
  explicit Plan(int64_t length) : length_(length) {
    engine_.SetFlag(Eigen::FFT<double>::HalfSpectrum);
    if (!has_small_factors(length)) prepare_chirp();
  }

  int64_t length() const { return length_; }

  void transform(Complex* to, const Complex* from) {
    if (length_ == 1) {
      *to = *from;
    } else if (chirp_.empty()) {
      engine_.fwd(to, from, length_);
    } else {
      convolve_with_chirp(to, from, length_);
    }
  }

  void transform(Complex* to, const double* from) {
    if (length_ == 1) {
      *to = *from;
    } else if (chirp_.empty()) {
      engine_.fwd(to, from, length_);
    } else {
      convolve_with_chirp(to, from, length_ / 2 + 1);
    }
  }

 private:
  void prepare_chirp() {
    const size_t padded = std::bit_ceil(static_cast<size_t>(2 * length_ - 1));
    signal_.resize(padded);
    spectrum_.resize(padded);
    chirp_spectrum_.resize(padded);
    for (int64_t index = 0; index < length_; ++index) {
      // Reducing the square first keeps the angle exact.
      const auto square = static_cast<double>(index * index % (2 * length_));
      chirp_.push_back(std::polar(1., -std::numbers::pi * square / static_cast<double>(length_)));
      signal_[index] = signal_[(padded - index) % padded] = std::conj(chirp_.back());
    }
    engine_.fwd(chirp_spectrum_.data(), signal_.data(), std::ssize(signal_));
  }

  template <class Number>
  void convolve_with_chirp(Complex* to, const Number* from, int64_t count) {
    const int64_t padded = std::ssize(signal_);
    for (int64_t index = 0; index < length_; ++index) signal_[index] = from[index] * chirp_[index];
    std::fill(signal_.begin() + length_, signal_.end(), 0);
    engine_.fwd(spectrum_.data(), signal_.data(), padded);
    for (int64_t index = 0; index < padded; ++index) spectrum_[index] *= chirp_spectrum_[index];
    engine_.inv(signal_.data(), spectrum_.data(), padded);
    for (int64_t index = 0; index < count; ++index) to[index] = signal_[index] * chirp_[index];
  }

  int64_t length_;
  Eigen::FFT<double> engine_;
  /// These are empty for a length with small factors.
  std::vector<Complex> chirp_;
  std::vector<Complex> chirp_spectrum_;
  std::vector<Complex> signal_;
  std::vector<Complex> spectrum_;
};

Fft::Fft(int64_t length) : plan_(std::make_unique<Plan>(length)) {}

Fft::~Fft() = default;

std::shared_ptr<Fft> Fft::of_length(int64_t length) {
  thread_local std::shared_ptr<Fft> last;
  if (length > longest_kept) return std::make_shared<Fft>(length);
  if (last == nullptr || last->plan_->length() != length) last = std::make_shared<Fft>(length);
  return last;
}

void Fft::transform(Complex* to, const Complex* from) { plan_->transform(to, from); }

void Fft::transform(Complex* to, const double* from) { plan_->transform(to, from); }

}  // namespace relight
