#pragma once

// How views, queries, concatenations and opaque operators are defined.
//
// Whatever reasons about layouts is written once, as a lambda that is a template over `Size`:
//
//     []<class Size>(const LayoutOf<Size>& self, int64_t dim, Size index) { ... }
//
// Its instance for `int64_t` runs, and its instance for `SymInt` infers. There, a parameter that
// does not involve `Size` must be a constant. binding.h has the types that parameters may have.

#include <string>
#include <string_view>

#include "runtime/operator/binding.h"

namespace relight {

inline constexpr Traits never_fails = {.never_fails = true};
inline constexpr Traits portable = {.portability = Portability::all};

/// An operator with no more than its schema, form and traits.
Operator declare(std::string_view schema, Form form, Traits traits = {});

namespace binding {

template <class Shape>
auto inference(Shape shape) {
  return [shape](std::span<const Fact> facts) { return to_facts(call_for<SymInt>(shape, facts)); };
}

/// Allocates the whole, and copies each tensor of the list to its place.
Tensor concatenate(PlacementOf<int64_t> placement, const List& tensors);

}  // namespace binding

/// `map` gives the layout of the result, which shares the storage of the first argument.
template <class Map>
Operator view(std::string_view schema, Map map, Traits traits = {}) {
  Operator result = declare(schema, Form::view, traits);
  result.run = [map](Arguments arguments) -> Value {
    return arguments[0].as_tensor().view(binding::call_for<int64_t>(map, arguments));
  };
  result.infer = binding::inference(map);
  return result;
}

/// `answer` gives a `Size`, a `SizesOf<Size>`, or anything that a `Value` can be made of.
template <class Answer>
Operator query(std::string_view schema, Answer answer, Traits traits = {}) {
  Operator result = declare(schema, Form::query, traits);
  result.run = [answer](Arguments arguments) {
    return binding::to_value(binding::call_for<int64_t>(answer, arguments));
  };
  result.infer = binding::inference(answer);
  return result;
}

/// `place` gives a `PlacementOf<Size>`, whose parts have the sizes of the first argument's tensors.
template <class Place>
Operator concatenation(std::string_view schema, Place place) {
  Operator result = declare(schema, Form::concatenation, portable);
  result.run = [place](Arguments arguments) -> Value {
    return binding::concatenate(binding::call_for<int64_t>(place, arguments),
                                arguments[0].as_list());
  };
  result.place = [place](std::span<const Fact> facts) {
    return binding::call_for<SymInt>(place, facts);
  };
  result.infer = [place](std::span<const Fact> facts) {
    return binding::to_facts(binding::call_for<SymInt>(place, facts).whole);
  };
  return result;
}

/// `kernel` is a plain lambda. It may take the `Arguments` as they are, as a variadic one must.
template <class Kernel>
Operator opaque(std::string_view schema, Kernel kernel, Traits traits = {}) {
  Operator result = declare(schema, Form::opaque, traits);
  result.run = [kernel](Arguments arguments) -> Value {
    const auto call = [&]() -> decltype(auto) {
      if constexpr (std::is_invocable_v<Kernel, Arguments>) {
        return kernel(arguments);
      } else {
        return binding::call(kernel, &Kernel::operator(), arguments);
      }
    };
    if constexpr (std::is_void_v<decltype(call())>) {
      call();
      return {};
    } else {
      return binding::to_value(call());
    }
  };
  return result;
}

/// `shape` gives the layout of the result, or a tuple of them, and fails where `kernel` does.
template <class Kernel, class Shape>
Operator opaque(std::string_view schema, Kernel kernel, Shape shape, Traits traits = {}) {
  Operator result = opaque(schema, kernel, traits);
  result.infer = binding::inference(shape);
  return result;
}

/// An opaque operator whose one result is allocated as `shape` says, which also checks the
/// arguments. `fill` takes that result before the arguments, and writes all its elements.
template <class Shape, class Fill>
Operator opaque_into(std::string_view schema, Shape shape, Fill fill, Traits traits = {}) {
  const auto kernel = [shape, fill](Arguments arguments) {
    Tensor result =
        Tensor::empty(binding::call_for<int64_t>(shape, arguments),
                      arguments[0].is_tensor() ? arguments[0].as_tensor().stream() : nullptr);
    binding::call<1>(fill, &Fill::operator(), arguments, result);
    return result;
  };
  return opaque(schema, kernel, shape, traits);
}

}  // namespace relight
