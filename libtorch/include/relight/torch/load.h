#pragma once

// `torch::jit::load`.

#include <istream>
#include <sstream>
#include <string>

#include <relight/torch/module.h>

namespace relight::libtorch {

/// Fills in those of `extra_files` that the model has.
template <class Load, class... Source>
torch::jit::Module load(std::optional<c10::Device> wanted, torch::jit::ExtraFilesMap& extra_files,
                        const char* pack, Load function, Source... source) {
  const c10::Device device = c10::OptionalDeviceGuard::resolved(wanted.value_or(c10::kCPU));
  relight_options options = Model::options_for(device);
  options.precompiled = pack;
  torch::jit::Module module(Model(ask<relight_module*>(function, source..., &options), device));
  const Value files = ask_value(relight_extra_files, module.handle());
  for (size_t index = 0; index < files.size(); ++index) {
    const auto entry = extra_files.find(files.key(index).as_string());
    if (entry != extra_files.end()) entry->second = files[index].as_string();
  }
  return module;
}

}  // namespace relight::libtorch

namespace torch::jit {
inline namespace on_relight {

inline Module load(const std::string& path, std::optional<Device> device,
                   ExtraFilesMap& extra_files, bool /*load_debug_files*/ = true) {
  return relight::libtorch::load(device, extra_files, nullptr, relight_load, path.c_str());
}

inline Module load(std::istream& stream, std::optional<Device> device, ExtraFilesMap& extra_files,
                   bool /*load_debug_files*/ = true) {
  std::ostringstream contents;
  contents << stream.seekg(0).rdbuf();
  const std::string bytes = std::move(contents).str();
  return relight::libtorch::load(device, extra_files, nullptr, relight_load_memory, bytes.data(),
                                 bytes.size());
}

inline Module load(const std::string& path, std::optional<Device> device = {},
                   bool /*load_debug_files*/ = true) {
  ExtraFilesMap none;
  return load(path, device, none);
}

inline Module load(std::istream& stream, std::optional<Device> device = {},
                   bool /*load_debug_files*/ = true) {
  ExtraFilesMap none;
  return load(stream, device, none);
}

/// Starts with the code of a pack that `relight compile` has made. libtorch has no such function.
inline Module load_precompiled(const std::string& path, const std::string& pack) {
  ExtraFilesMap none;
  return relight::libtorch::load({}, none, pack.c_str(), relight_load, path.c_str());
}

}  // namespace on_relight
}  // namespace torch::jit
