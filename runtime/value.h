#pragma once

#include <concepts>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include "runtime/tensor.h"
#include "runtime/type.h"

namespace relight {

class List;
class Dict;
class Object;

/// Any value of a running program. Numbers are held inline, and the rest by counted reference.
/// An accessor for another kind of value fails with an `Error`, since a file may lie about types.
class Value {
 public:
  enum class Tag : uint8_t {
    none,
    boolean,
    integer,
    floating,
    device,
    tensor,  // This and the following are references.
    string,
    tuple,
    list,
    dict,
    object,
  };

  Value() : integer_(0) {}
  template <std::same_as<bool> Bool>
  Value(Bool value) : integer_(value), tag_(Tag::boolean) {}
  Value(int64_t value) : integer_(value), tag_(Tag::integer) {}
  Value(int value) : Value(int64_t{value}) {}
  Value(DType dtype) : Value(static_cast<int64_t>(dtype)) {}
  Value(double value) : floating_(value), tag_(Tag::floating) {}
  Value(Device device) : integer_(static_cast<int64_t>(device)), tag_(Tag::device) {}
  Value(Tensor tensor) : tensor_(std::move(tensor)), tag_(Tag::tensor) {}
  Value(std::string text);
  Value(const char* text) : Value(std::string(text)) {}
  Value(Ref<List> list);
  Value(Ref<Dict> dict);
  Value(Ref<Object> object);
  static Value tuple(std::vector<Value> items);
  static Value list(std::vector<Value> items);

  Value(const Value& other) : tag_(other.tag_) {
    if (tag_ == Tag::tensor) {
      std::construct_at(&tensor_, other.tensor_);
      return;
    }
    copy_bits(other);
    if (is_reference()) intrusive_ptr_add_ref(reference_);
  }
  Value(Value&& other) noexcept { take(other); }
  Value& operator=(Value other) noexcept {
    release();
    take(other);
    return *this;
  }
  ~Value() { release(); }

  Tag tag() const { return tag_; }
  bool is(Tag tag) const { return tag_ == tag; }
  bool is_none() const { return is(Tag::none); }
  bool is_tensor() const { return is(Tag::tensor); }
  bool is_number() const { return tag_ >= Tag::boolean && tag_ <= Tag::floating; }
  bool is_reference() const { return tag_ >= Tag::tensor; }

  bool as_bool() const { return expect(Tag::boolean).integer_ != 0; }
  int64_t as_int() const { return expect(Tag::integer).integer_; }
  double as_float() const { return expect(Tag::floating).floating_; }
  Device as_device() const { return static_cast<Device>(expect(Tag::device).integer_); }
  const Tensor& as_tensor() const { return expect(Tag::tensor).tensor_; }
  const std::string& as_string() const;
  const std::vector<Value>& as_tuple() const;
  List& as_list() const;
  Dict& as_dict() const;
  Object& as_object() const;

  /// Converts a bool, an int or a float.
  double to_double() const;
  /// The dtype of a number: bool, int64 or float64.
  DType number_dtype() const;

  /// Python's `is`: the same reference, or the same inline value bit for bit.
  bool is_same(const Value& other) const;

  /// Whether the value, with all that it holds, belongs to the type.
  bool has_type(const Type& type) const;
  /// The narrowest type that the value tells of. An empty container holds `Any`.
  TypePtr type() const;

 private:
  Value(Tag tag, RefCounted* adopted) : reference_(adopted), tag_(tag) {}

  const Value& expect(Tag tag) const {
    if (tag_ != tag) [[unlikely]] {
      fail_expecting(tag);
    }
    return *this;
  }
  [[noreturn]] void fail_expecting(Tag tag) const;

  void copy_bits(const Value& other) { std::memcpy(&integer_, &other.integer_, sizeof(integer_)); }
  void take(Value& other) {
    tag_ = other.tag_;
    if (tag_ == Tag::tensor) {
      std::construct_at(&tensor_, std::move(other.tensor_));
    } else {
      copy_bits(other);
    }
    other.tag_ = Tag::none;
  }
  void release() {
    if (!is_reference()) return;
    if (tag_ == Tag::tensor) {
      std::destroy_at(&tensor_);
    } else {
      intrusive_ptr_release(reference_);
    }
  }

  union {
    int64_t integer_;
    double floating_;
    Tensor tensor_;
    RefCounted* reference_;
  };
  Tag tag_ = Tag::none;
};

}  // namespace relight
