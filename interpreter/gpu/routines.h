// *Routines* run on a GPU the operators that are more than one graph with symbols for sizes: those
// with a number of steps that depends on a size, with a size that depends on data, or with a kernel
// of their own. Their steps are TorchScript, and fuse as anything else does.
#pragma once

#include <map>
#include <optional>

#include "interpreter/gpu/gpu_call.h"

namespace relight {

/// All tensors are on the GPU. It does and gives nothing where the host had better run the
/// operator, as it had for arguments that the operator refuses.
using Routine = std::optional<Value> (*)(GpuCall& gpu, const Operator& op, Arguments arguments);

/// Gives null for an operator that has none.
Routine routine_for(const Operator& op);

// What follows is for the files that define routines.

/// By the operator's name, which stands for all its overloads.
using Routines = std::map<std::string_view, Routine>;
void add_indexing_routines(Routines& routines);
void add_ordering_routines(Routines& routines);
void add_random_routines(Routines& routines);

std::optional<Value> scatter_on_gpu(GpuCall& gpu, const Operator& op, Arguments arguments);
std::optional<Value> scan_on_gpu(GpuCall& gpu, const Operator& op, Arguments arguments);

/// Runs statements that return a tensor, which is the last argument if they write that. All the
/// numbers among the arguments may vary from call to call.
Tensor run_script(GpuCall& gpu, std::string_view parameters, const std::string& statements,
                  std::initializer_list<Value> arguments);

/// The layout of the operator's one result, if it accepts the arguments and has kernels for their
/// dtypes.
std::optional<Layout> result_layout(const Operator& op, Arguments arguments);

/// A dtype as TorchScript passes it.
inline int code_of(DType dtype) { return static_cast<int>(dtype); }

}  // namespace relight
