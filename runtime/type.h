#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace relight {

class Type;
using TypePtr = std::shared_ptr<const Type>;

/// A static type of TorchScript. What the optimizer learns beyond it is a `Fact`.
class Type {
 public:
  enum class Kind : uint8_t {
    any,
    none,
    boolean,
    integer,
    floating,
    number,  ///< A schema's `Scalar`: a bool, an int or a float.
    string,
    device,
    tensor,
    list,
    tuple,
    dict,
    one_of,  ///< `Union`, and so `Optional`.
    object,
    variable,  ///< The `t` in a schema's `t[]`.
  };

  static const TypePtr& any();
  static const TypePtr& none();
  static const TypePtr& boolean();
  static const TypePtr& integer();
  static const TypePtr& floating();
  static const TypePtr& number();
  static const TypePtr& string();
  static const TypePtr& device();
  static const TypePtr& tensor();
  static TypePtr list(TypePtr element);
  static TypePtr tuple(std::vector<TypePtr> elements);
  static TypePtr named_tuple(std::string name, std::vector<std::string> fields,
                             std::vector<TypePtr> elements);
  static TypePtr dict(TypePtr key, TypePtr value);
  /// Flattens nested unions, drops repeats and puts `None` last. One type stands for itself.
  static TypePtr one_of(const std::vector<TypePtr>& alternatives);
  static TypePtr optional(TypePtr type) { return one_of({std::move(type), none()}); }
  /// Classes are told apart by their qualified names.
  static TypePtr object(std::string name, std::vector<std::string> fields,
                        std::vector<TypePtr> elements);
  static TypePtr variable(std::string name);

  Kind kind() const { return kind_; }
  bool is(Kind kind) const { return kind_ == kind; }
  const std::string& name() const { return name_; }
  /// A list's element, a dict's key and value, a union's alternatives, or the types of the fields.
  const std::vector<TypePtr>& elements() const { return elements_; }
  const std::vector<std::string>& fields() const { return fields_; }
  std::optional<size_t> find_field(std::string_view field) const;

  /// Whether this type, or any that it is made of, is of the kind.
  bool mentions(Kind kind) const;
  /// Whether every value of this type is one of `other`. Lists and dicts are invariant.
  bool is_subtype_of(const Type& other) const;
  bool operator==(const Type& other) const;

  /// The type in the notation of schemas and the IR: `Tensor[]`, `int?`, `(int, str)`, `Dict(str,
  /// int)`.
  std::string str() const;

 private:
  Type(Kind kind, std::vector<TypePtr> elements, std::string name, std::vector<std::string> fields);
  static TypePtr make(Kind kind, std::vector<TypePtr> elements = {}, std::string name = {},
                      std::vector<std::string> fields = {});
  template <Kind kind>
  static const TypePtr& simple();

  Kind kind_;
  std::vector<TypePtr> elements_;
  std::string name_;
  std::vector<std::string> fields_;
};

/// A union's alternatives, or else the type itself.
std::span<const TypePtr> alternatives(const TypePtr& type);

}  // namespace relight
