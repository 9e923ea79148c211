#pragma once

// What the names in PyTorch's pickles mean. This is all that a file can make the loader do.

#include <bit>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "runtime/value.h"

namespace relight {

inline constexpr int deepest_nesting = 200;
/// A few dozen tuples that each hold the last one twice would take years to walk.
inline constexpr size_t most_repeated_values = size_t{1} << 24;

/// Anything on the pickle machine's stack: a value, or an ingredient of one. A copy shares all that
/// is large, since two bytes of a pickle can ask for one.
struct Pickled {
  /// A Python function or class, by its qualified name.
  struct Global {
    Value name;
  };
  struct Elements {
    Ref<Storage> storage;
    DType dtype;
    /// With 4, each byte has two elements.
    int bits = 8;
  };
  /// Something that relight does not build, or a container of it. That matters only if it is used,
  /// which the Python attributes of a tensor never are.
  struct Foreign {
    Value complaint;
    /// The rest of a dict, or the attributes of a tensor subclass. Otherwise it is `None`.
    Value parts;
  };
  /// A tuple with an ingredient in it.
  using Ingredients = std::shared_ptr<const std::vector<Pickled>>;

  static Pickled global(std::string name);
  static Pickled tuple(std::vector<Pickled> items);

  /// The complaint that using this as a value would fail with, or nothing if it is a value.
  std::optional<Foreign> as_foreign() const;

  /// The value itself, the `parts` of something foreign, or else `None`.
  Value plain_parts() const;

  // Each of these fails on anything else.
  const Value& value() const;
  const std::string& global_name() const;
  const Elements& elements() const;
  std::vector<Pickled> tuple_items() const;

  std::variant<Value, Global, Elements, Foreign, Ingredients> content;
};

/// The integers of a class such as `torch.QInt8Storage`.
struct QuantizedKind {
  DType dtype;
  int bits = 8;
};
std::optional<QuantizedKind> quantized_kind(std::string_view storage_class);

/// The dtype of a class such as `torch.FloatStorage`.
DType storage_dtype(std::string_view storage_class);

/// Makes the elements that were read from a file what kernels expect.
void normalize_elements(Storage& storage, DType dtype, std::endian byte_order);

/// Whether Python's function of this name is one of the few that build a tensor, a device or a
/// container.
bool is_builder(std::string_view name);

/// Gives what Python's builder of this name would return. Fails unless `is_builder(name)`.
Pickled call_builder(std::string_view name, std::span<const Pickled> arguments);

/// The class of a storage of bytes, whose tensors name their dtype.
inline constexpr std::string_view untyped_storage = "torch.storage.UntypedStorage";

}  // namespace relight
