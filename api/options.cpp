#include "api/options.h"

#include <algorithm>
#include <cstring>

#include "api/boundary.h"
#include "api/operators.h"
#include "api/tensors.h"
#include "runtime/cuda/stream.h"

namespace relight::api {
namespace {

/// Fields that the host's release lacks are zero, and those that this one lacks must be.
relight_options of_this_release(const relight_options* given) {
  relight_options options{};
  if (given == nullptr) return options;
  constexpr size_t first_release = offsetof(relight_options, time_limit) + sizeof(double);
  check(given->size >= first_release, "the options' size must be sizeof(relight_options)");
  const std::span bytes(reinterpret_cast<const char*>(given), given->size);
  const size_t known = std::min(bytes.size(), sizeof(options));
  check(std::ranges::all_of(bytes.subspan(known), std::logical_not()),
        "an option is set that relight {} does not have", relight_version());
  std::memcpy(&options, given, known);
  return options;
}

JitMode jit_from_code(relight_jit code) {
  if (code == RELIGHT_JIT_BACKGROUND) return JitMode::background;
  check(code == RELIGHT_JIT_BLOCKING || code == RELIGHT_JIT_OFF, "there is no JIT mode {}", code);
  return code == RELIGHT_JIT_BLOCKING ? JitMode::blocking : JitMode::off;
}

}  // namespace

Options engine_options(const relight_options* given) {
  const relight_options plain = of_this_release(given);
  check(plain.threads >= 0, "the number of threads cannot be negative");
  check(plain.cuda_flags <= (RELIGHT_TENSOR_CORES | RELIGHT_DEFER_INDEX_ERRORS),
        "relight does not know the CUDA flags {}", plain.cuda_flags);
  Options options{.jit = jit_from_code(plain.jit),
                  .threads = plain.threads,
                  .device = device_from_code(plain.device),
                  .cuda_device = plain.cuda_device,
                  .cuda_stream = plain.cuda_stream,
                  .tensor_cores = (plain.cuda_flags & RELIGHT_TENSOR_CORES) != 0,
                  .defers_index_errors = (plain.cuda_flags & RELIGHT_DEFER_INDEX_ERRORS) != 0,
                  .map_weights = plain.copy_weights == 0,
                  .memory_limit = plain.memory_limit,
                  .time_limit = plain.time_limit};
  if (plain.cache_folder != nullptr) {
    options.cache_dir = plain.cache_folder;
    options.use_cache = !options.cache_dir.empty();
  }
  if (plain.precompiled != nullptr) options.precompiled = plain.precompiled;
  if (plain.operator_count > 0) {
    options.operators = host_operators(
        {required(plain.operators, "operators"), plain.operator_count},
        options.device == Device::cuda
            ? &cuda::Stream::get(cuda::Gpu::get(plain.cuda_device), plain.cuda_stream)
            : nullptr);
  }
  return options;
}

}  // namespace relight::api
