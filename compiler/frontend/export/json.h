#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace relight::exported {

/// A value of a JSON document that is not trusted: each accessor fails, naming the key, on a value
/// of another kind. It keeps the parser's heavy header out of the files that read documents.
class Json {
 public:
  /// `name` stands for the document in messages. The result is shallow enough to walk recursively.
  static Json parse(std::string_view text, std::string_view name);

  /// The key under which it, or the array around it, stands in an object.
  const std::string& key() const { return key_; }

  bool is_null() const { return std::holds_alternative<std::monostate>(content_); }
  bool is_bool() const { return std::holds_alternative<bool>(content_); }
  bool is_int() const { return std::holds_alternative<int64_t>(content_); }
  bool is_float() const { return std::holds_alternative<double>(content_); }
  bool is_string() const { return std::holds_alternative<std::string>(content_); }
  bool is_array() const { return std::holds_alternative<Array>(content_); }
  bool is_object() const { return std::holds_alternative<Object>(content_); }

  bool as_bool() const;
  int64_t as_int() const;
  /// Also accepts an integer, and the strings that PyTorch writes for infinities and NaN.
  double as_float() const;
  const std::string& as_string() const;
  std::span<const Json> items() const;
  std::span<const Json> members() const;

  /// Gives null where the member is missing or is `null`.
  const Json* find(std::string_view key) const;
  const Json& operator[](std::string_view key) const;
  const Json& at(size_t index) const;
  /// The one member of an object that stands for a union.
  const Json& choice() const;

 private:
  class Reader;

  struct Array {
    std::vector<Json> items;
  };
  struct Object {
    std::vector<Json> members;
  };
  using Content = std::variant<std::monostate, bool, int64_t, double, std::string, Array, Object>;

  template <class Kind>
  const Kind& expect(std::string_view description) const;

  std::string key_;
  Content content_;
};

}  // namespace relight::exported
