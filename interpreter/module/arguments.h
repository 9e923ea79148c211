#pragma once

// Turns the arguments that a host gives into those that a method declares.

#include <span>
#include <string_view>

#include "runtime/operator/schema.h"
#include "runtime/support/local_vector.h"

namespace relight {

/// The conversions that PyTorch makes when Python calls a script: an int for a float, a string for
/// a device, and a tuple or a list for the other. The result may still be of another type.
Value converted(const Value& value, const Type& type);

using CallArguments = LocalVector<Value, 8>;

/// Appends a value for each parameter: what was given, converted, or else its default.
void append_arguments(std::string_view name, const Schema& signature, std::span<Value> given,
                      CallArguments& arguments);

/// Fails on a tensor that is on another device, whose address a kernel would take for one of its
/// own.
void check_devices(std::string_view name, std::span<const Value> arguments,
                   const cuda::Stream* stream);

}  // namespace relight
