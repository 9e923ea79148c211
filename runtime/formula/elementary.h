// The elementary functions, as straight-line code on vectors. The interpreter runs them
// on Highway's vectors and the code generators on LLVM's values, so all round alike.
// tools/fit_polynomials.py prints the coefficients, and docs/kernels.md gives the error bounds.
//
// Highway needs a copy for each instruction set. So this file has no include guard: include it
// inside a namespace, after <cstddef>, <cstdint>, <limits>, <type_traits> and
// runtime/formula/formula.h.

/// `Ops` has the types `Real`, which is `float` or `double`, `Float`, a vector of those, `Int`, a
/// vector of signed integers as wide, and `Mask`. It has these const members:
///
///     Float constant(Real)                  Int integer(int64_t)
///     Int bits(Float)                       Float from_bits(Int)
///     Float to_float(Int)                   Float select(Mask, Float if_true, Float if_false)
///     Int shift_left(Int, int)              Int shift_right(Int, int)     // arithmetic
///     bool fuses()                          Float multiply_add(Float, Float, Float)
///     Float patch(Float result, Mask lanes, Primitive primitive, Float x)
///
/// `multiply_add` rounds once if `fuses()`, and otherwise twice. `patch` replaces the given lanes
/// of `result` with the float64 library function of `x`, rounded; there are seldom any.
/// `Float` has `+ - * /`, and `<` and `==`, false for a NaN. `Int` has `+ - & ^` and `==`, and
/// wraps around. All comparisons give a `Mask`.
///
/// `erf`, `sin` and `cos` are for `float` only.
template <class Ops>
class Elementary {
 public:
  using Real = typename Ops::Real;
  using Float = typename Ops::Float;
  using Int = typename Ops::Int;
  using Mask = typename Ops::Mask;

  explicit Elementary(Ops ops = {}) : ops_(ops) {}

  [[gnu::always_inline]] Float exp(Float x) const {
    // Two factors, since one float cannot hold the scale of a subnormal or of the largest results.
    // Both are 0 at the lower limit, which spares a masked-out score a slow underflow.
    const auto [n, rest] = reduce_by_log_two(at_most(at_least(x, either(-176, -1418)), overflowing),
                                             2 * exponent_bias);
    const Float one = constant(1);
    const Float near_one = multiply_add(multiply_add(expm1_tail(rest), rest, one), rest, one);
    const Int half = ops_.shift_right(n, 1);
    return near_one * from_exponent(half) * from_exponent(n - half);
  }

  [[gnu::always_inline]] Float expm1(Float x) const {
    // Half the result is computed, as the scale of the largest ones would overflow.
    const Float half = scaled_expm1(at_most(at_least(x, either(-18, -38)), overflowing), -1);
    return ops_.select(absolute(x) < constant(Limits::epsilon() / 2), x, half + half);
  }

  [[gnu::always_inline]] Float log(Float x) const {
    // A subnormal is normalized, and its exponent then goes below zero.
    const Int normalized = ops_.bits(x * constant(1 / Limits::epsilon())) -
                           ops_.integer(int64_t{fraction_bits} << fraction_bits);
    const Int bits =
        ops_.bits(ops_.select(x < constant(Limits::min()), ops_.from_bits(normalized), x));

    // x = 2^n (1 + rest), with 1 + rest between the square roots of 1/2 and 2.
    const Int root_half = ops_.bits(constant(either(0.70710677F, 0.7071067811865476)));
    const Int n = ops_.shift_right(bits - root_half, fraction_bits);
    const Float rest = ops_.from_bits(bits - ops_.shift_left(n, fraction_bits)) - constant(1);
    const Float result = multiply_add(
        ops_.to_float(n), constant(either(0.6931472F, 0.6931471805599453)), reduced_log1p(rest));

    const Float if_positive = ops_.select(x < constant(infinity), result, x);
    const Float otherwise = ops_.select(x == constant(0), constant(-infinity), constant(nan));
    return ops_.select(constant(0) < x, if_positive, otherwise);
  }

  [[gnu::always_inline]] Float tanh(Float x) const {
    const Float magnitude = at_most(absolute(x), either(10, 20));
    const Float growth = scaled_expm1(magnitude + magnitude, 0);
    return times_sign(growth / (growth + constant(2)), ops_.bits(x));
  }

  [[gnu::always_inline]] Float erf(Float x) const {
    const Float one = constant(1);
    const Float magnitude = at_most(absolute(x), 4);
    const Float tail = polynomial(
        magnitude * magnitude,
        {0.12837912F, -0.37612322F, 0.112801455F, -0.026710276F, 0.004916276F, -0.00056259235F});
    const Float small = multiply_add(tail, magnitude, magnitude);

    // The eighth root of erfc is flat enough for a polynomial, which saves an exponential.
    const Float root =
        polynomial(magnitude - one, {0.7935802F, -0.26177886F, -0.040452838F, 0.018668188F,
                                     0.002768383F, -0.0015342056F, 0.00014145441F});
    const Float large = one - square(square(square(root)));
    return times_sign(ops_.select(magnitude < one, small, large), ops_.bits(x));
  }

  [[gnu::always_inline]] Float sin(Float x) const {
    const Float result = times_sign(turned_sine(absolute(x), 0), ops_.bits(x));
    return ops_.patch(result, is_beyond_reduction(x), Primitive::sin, x);
  }

  [[gnu::always_inline]] Float cos(Float x) const {
    return ops_.patch(turned_sine(absolute(x), 1), is_beyond_reduction(x), Primitive::cos, x);
  }

 private:
  using Limits = std::numeric_limits<Real>;

  static constexpr bool is_narrow = std::is_same_v<Real, float>;
  static constexpr Real either(float narrow, double wide) {
    return is_narrow ? narrow : static_cast<Real>(wide);
  }

  static constexpr int fraction_bits = Limits::digits - 1;
  static constexpr int exponent_bias = Limits::max_exponent - 1;
  static constexpr int64_t sign_bit = is_narrow ? INT32_MIN : INT64_MIN;
  static constexpr Real infinity = Limits::infinity();
  static constexpr Real nan = Limits::quiet_NaN();
  /// An argument whose exponential is infinite, but only just.
  static constexpr Real overflowing = is_narrow ? 89 : 710;
  /// Adding this rounds a small number to an integer, and leaves that in the sum's low bits.
  static constexpr Real rounder = Real{1.5} / Limits::epsilon();

  struct Reduced {
    /// Only the low bits count.
    Int n;
    Float rest;
  };

  /// x = (n - bias) log(2) + rest.
  [[gnu::always_inline]] Reduced reduce_by_log_two(Float x, int bias) const {
    const Float offset = constant(rounder + static_cast<Real>(bias));
    const Float sum = multiply_add(x, constant(either(1.442695F, 1.4426950408889634)), offset);
    const Float n = sum - offset;
    // The first part of log(2) is short, so that its product is exact.
    const Float rough = multiply_add(n, constant(either(-0x1.62e4p-1F, -0x1.62e42fefp-1)), x);
    return {ops_.bits(sum),
            multiply_add(n, constant(either(-0x1.7f7d1cp-20F, -0x1.473de6af278edp-34)), rough)};
  }

  /// (expm1(x) - x) / x^2, for a reduced x.
  [[gnu::always_inline]] Float expm1_tail(Float x) const {
    if constexpr (is_narrow) {
      return polynomial(x, {0.49999997F, 0.16666546F, 0.041667443F, 0.008366251F, 0.0013869939F});
    } else {
      return polynomial(
          x, {0.5000000000000001, 0.16666666666666669, 0.041666666666624164, 0.008333333333330065,
              0.0013888888917196719, 0.00019841269863040545, 2.4801521322368692e-05,
              2.7557268480310024e-06, 2.7620075879983367e-07, 2.5100375832561234e-08});
    }
  }

  /// log(1 + x), for a reduced x.
  [[gnu::always_inline]] Float reduced_log1p(Float x) const {
    if constexpr (is_narrow) {
      const Float tail = polynomial(x, {-0.4999999F, 0.33333945F, -0.25001773F, 0.19962235F,
                                        -0.16570395F, 0.149165F, -0.14307174F, 0.08737681F});
      return multiply_add(tail, x * x, x);
    } else {
      // It equals 2 atanh(s), whose series needs a third of the terms, and 2s = x - sx.
      const Float s = x / (x + constant(2));
      const Float tail = polynomial(
          s * s, {0.666666666666667, 0.39999999999899505, 0.28571428625975487, 0.2222221113479508,
                  0.18182889125261723, 0.15331721600556042, 0.14616449685043406});
      return multiply_add(s, tail * (s * s) - x, x);
    }
  }

  /// 2^power expm1(x), where `power` is 0 or -1.
  [[gnu::always_inline]] Float scaled_expm1(Float x, int power) const {
    const auto [n, rest] = reduce_by_log_two(x, exponent_bias + power);
    const Float scale = from_exponent(n);
    const Float near_zero = multiply_add(expm1_tail(rest), rest * rest, rest);
    return multiply_add(scale, near_zero, scale - constant(power == 0 ? 1 : 0.5F));
  }

  /// x = n pi/2 + rest.
  [[gnu::always_inline]] Reduced reduce_by_half_pi(Float x) const {
    const Float sum = multiply_add(x, constant(0.63661975F), constant(rounder));
    const Float n = sum - constant(rounder);
    Float rest = multiply_add(n, constant(-0x1.921fb6p0F), x);
    rest = multiply_add(n, constant(0x1.777a5cp-25F), rest);
    return {ops_.bits(sum), multiply_add(n, constant(0x1.ee59dap-50F), rest)};
  }

  /// Without fusion, the reduction's products are exact only up to n = 2.
  [[gnu::always_inline]] Mask is_beyond_reduction(Float x) const {
    return constant(ops_.fuses() ? 0x1p18F : 3.5F) < absolute(x);
  }

  /// sin(x + quarter_turns pi/2).
  [[gnu::always_inline]] Float turned_sine(Float x, int quarter_turns) const {
    const auto [n, rest] = reduce_by_half_pi(x);
    const Float squared = rest * rest;
    const Float tail = polynomial(squared, {-0.16666654F, 0.008332095F, -0.0001950554F});
    const Float sine = multiply_add(tail, squared * rest, rest);
    const Float cosine = polynomial(squared, {1, -0.5F, 0.04166664F, -0.001388713F, 2.441208e-05F});

    const Int quadrant = n + ops_.integer(quarter_turns);
    const Mask is_even = (quadrant & ops_.integer(1)) == ops_.integer(0);
    return times_sign(ops_.select(is_even, sine, cosine), ops_.shift_left(quadrant, 30));
  }

  /// The coefficients start with the lowest power's.
  template <size_t Count>
  [[gnu::always_inline]] Float polynomial(Float x, const Real (&coefficients)[Count]) const {
    Float sum = constant(coefficients[Count - 1]);
#pragma GCC unroll 16
    for (size_t power = Count - 1; power > 0; --power) {
      sum = multiply_add(sum, x, constant(coefficients[power - 1]));
    }
    return sum;
  }

  /// These two keep a NaN.
  [[gnu::always_inline]] Float at_most(Float x, Real limit) const {
    return ops_.select(constant(limit) < x, constant(limit), x);
  }
  [[gnu::always_inline]] Float at_least(Float x, Real limit) const {
    return ops_.select(x < constant(limit), constant(limit), x);
  }

  [[gnu::always_inline]] Float absolute(Float x) const {
    return ops_.from_bits(ops_.bits(x) & ops_.integer(~sign_bit));
  }
  /// `x`, negated where `sign` is negative.
  [[gnu::always_inline]] Float times_sign(Float x, Int sign) const {
    return ops_.from_bits(ops_.bits(x) ^ (sign & ops_.integer(sign_bit)));
  }
  [[gnu::always_inline]] Float from_exponent(Int biased) const {
    return ops_.from_bits(ops_.shift_left(biased, fraction_bits));
  }
  [[gnu::always_inline]] Float square(Float x) const { return x * x; }
  [[gnu::always_inline]] Float constant(Real value) const { return ops_.constant(value); }
  [[gnu::always_inline]] Float multiply_add(Float a, Float b, Float c) const {
    return ops_.multiply_add(a, b, c);
  }

  Ops ops_;
};
