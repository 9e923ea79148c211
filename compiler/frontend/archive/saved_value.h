#pragma once

// The files of `torch.save` and `torch.load`.

#include <filesystem>
#include <string>
#include <string_view>

#include "runtime/value.h"

namespace relight {

/// Reads tensors, numbers, strings and containers of them. Strides and shared storages are kept.
Value load_value(const std::filesystem::path& path);
/// Reads a value as `load_value` does, from a file's contents.
Value load_value_from_memory(std::string_view bytes);
/// Also reads a tensor subclass that wraps other tensors, as the dict of its attributes. A dict
/// lacks the entries that relight does not build.
Value load_plain_parts(std::string_view bytes);

/// The bytes of a file that `torch.load` reads as this value. `pickle` says what it can hold.
std::string save_value(const Value& value);

/// The bytes of a TorchScript archive whose module is an instance of a class in `code`.
/// `pickle_instance` says what its state is.
std::string save_module(std::string_view code, std::string_view class_name, const Value& state);

}  // namespace relight
