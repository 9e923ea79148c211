#pragma once

#include <optional>
#include <span>
#include <string>

#include "compiler/ir/builder.h"

namespace relight {

/// Runs an operator at compile time, on the host. Gives nothing where it fails, which it then does
/// when it is reached, or where it might build something huge.
std::optional<std::vector<Value>> try_call(const Operator& op, std::span<const Value> arguments);

/// A constant of the value's own type, or for a container the declared one. Its items would not
/// tell that, and one of the model's may be changing on another thread. For the same reason, a
/// tensor gives way to its stand-in.
Var* typed_constant(Builder& builder, const Value& value, const TypePtr& declared);

/// A variable that has this literal value. A list is built anew each time, since the program may
/// write it.
Var* materialize(Builder& builder, const Value& value, const TypePtr& type);

/// An integer that has this value when it is computed.
Var* materialize(Builder& builder, const SymInt& integer);

/// A constant tensor with its layout as a fact, which holds while its constancy does.
/// What folding has made moves to the GPU at assembly, unless it `is_on_host`.
Var* constant_tensor(Builder& builder, const Tensor& tensor, bool is_on_host);

/// The elements of a tensor, unless its storage has fewer.
int64_t stored_elements(const Tensor& tensor);

/// Whether a tensor is a large one, in a model that `keeps_one_copy`.
bool is_kept_once(const Var* tensor);

/// Guards the constancy of a constant tensor or list, or of an attribute of a constant object.
/// A tensor that folding made needs no guard, as the program cannot reach it.
void guard_unchanged(Builder& builder, Var* constant, std::string attribute = "");

}  // namespace relight
