#pragma once

// Regions of `torch.autocast` become plain casts, on the operands of the operators that PyTorch
// lists for them.

#include <string_view>

#include "compiler/frontend/emitter.h"

namespace relight::frontend {

/// PyTorch has one list for scripts, and one for each device when it runs eagerly, as an exported
/// program does.
enum class AutocastList : uint8_t { script, cpu, cuda };

/// Marks a region's start. `device` is the type of device whose tensors it acts on, or `None` for
/// all.
void enter_autocast(Emitter& emit, AutocastList list, Var* device, Var* dtype, Var* is_enabled);
void exit_autocast(Emitter& emit);

/// Marks the tensors among an operator's operands. A function is compiled before it is known which
/// region calls it.
void mark_autocast_operands(Emitter& emit, const Operator& op, std::span<Var*> operands);

/// Replaces the marks by the casts that the regions around them call for.
void apply_autocast(Graph& graph);

}  // namespace relight::frontend
