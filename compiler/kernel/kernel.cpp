#include "compiler/kernel/kernel.h"

#include <algorithm>
#include <span>
#include <string_view>

#include <fmt/core.h>

namespace relight {
namespace {

std::string print_indices(std::span<const Index> indices) {
  std::string text;
  for (const Index& index : indices) {
    text += fmt::format("{}{}{}", text.empty() ? "" : ", ", index.is_slot ? "$" : "", index.value);
  }
  return "[" + text + "]";
}

std::string print_place(const Access& access) {
  const auto is_zero = [](Index stride) { return stride.is(0); };
  if (access.is_number && !access.loop && std::ranges::all_of(access.strides, is_zero))
    return fmt::format("${}", access.slot);
  std::string text = fmt::format("{} ${} by {}", access.is_number ? "counting from" : "at",
                                 access.slot, print_indices(access.strides));
  if (access.loop) {
    text += fmt::format(" in loop {} by {}", *access.loop, print_indices(access.loop_strides));
  }
  if (access.offset != 0) text += fmt::format(" plus {}", access.offset);
  if (access.is_packed) text += " packed";
  if (access.lookup) text += fmt::format(" plus result {}", *access.lookup);
  if (const std::optional<Accrual>& accrual = access.accrual) {
    text += fmt::format(" combined by {{{}}}", accrual->combine.on_one_line());
    if (accrual->initial) text += fmt::format(" from {:#x}", *accrual->initial);
  }
  return access.is_in_place ? text + " in place" : text;
}

std::string print_accesses(std::string_view role, std::span<const Access> accesses) {
  std::string text;
  for (size_t number = 0; const Access& access : accesses) {
    text += fmt::format("{} {} : {} {}\n", role, number++, dtype_name(access.dtype),
                        print_place(access));
  }
  return text;
}

std::string print_heading(const Kernel& kernel) {
  std::string text =
      fmt::format("kernel over {} with {} slots", print_indices(kernel.axes), kernel.slot_count);
  if (kernel.vectorizes_loops) text += ", vectorizing loops";
  if (kernel.lanes != 0) text += fmt::format(", in {} lanes", kernel.lanes);
  if (kernel.team != 1) text += fmt::format(", in teams of {}", kernel.team);
  if (kernel.splits_loops) text += ", splitting loops";
  if (kernel.keeps_rows) text += ", keeping rows";
  if (kernel.has_collisions) text += ", with collisions";
  if (const std::optional<BlockTiles>& tiles = kernel.block_tiles) {
    text += fmt::format("\nblocks of {} rows by {} columns, along", tiles->rows, tiles->columns);
    for (const BlockTiles::Role role : tiles->roles)
      text += std::array{" batches", " rows", " columns"}[static_cast<size_t>(role)];
    if (tiles->uses_tensor_cores) text += ", on tensor cores";
  }
  if (const std::optional<Tiles>& tiles = kernel.tiles) {
    text += fmt::format(
        "\ntiles of {} vectors by {} rows from {} axes, in blocks of {}, over {} columns, {} deep, "
        "prefetching {}",
        tiles->vectors, tiles->rows, tiles->row_axes, tiles->block_rows,
        print_indices({&tiles->columns, 1}), tiles->depth, tiles->prefetches);
    if (tiles->runs_along_terms) text += ", with vectors along the terms";
    if (tiles->are_batches_inner) text += ", batches inside blocks";
  }
  for (size_t number = 0; const Loop& loop : kernel.loops) {
    text += fmt::format("\nloop {} over {}", number++, print_indices(loop.extents));
  }
  return text + "\n";
}

std::string print_reductions(const Kernel& kernel) {
  std::string text;
  for (size_t input = kernel.inputs.size(); const Reduction& reduction : kernel.reductions) {
    const std::string factor =
        reduction.factor
            ? fmt::format(" times result {}{}", *reduction.factor,
                          std::array{"", " in pairs", " in quads", " in small quads",
                                     " in signed quads"}[static_cast<size_t>(reduction.bundle)])
            : "";
    text += fmt::format("input {} : {} reduces result {}{} in loop {} from {:#x} by {{{}}}\n",
                        input++, dtype_name(reduction.dtype), reduction.term, factor,
                        reduction.loop, reduction.initial, reduction.combine.on_one_line());
  }
  return text;
}

std::string describe_extents(std::span<const Index> extents) {
  std::string text;
  for (const Index& extent : extents) {
    text += text.empty() ? "" : "x";
    text += extent.is_slot ? "N" : std::to_string(extent.value);
  }
  return text;
}

/// The word for a step in its kernel's name, or nothing if the step would say little.
std::string_view describe_step(const Kernel& kernel, const Step& step) {
  if (step.primitive != Primitive::input) {
    const PrimitiveInfo& primitive = info(step.primitive);
    return primitive.kind >= PrimitiveKind::floating ? primitive.name : "";
  }
  if (step.immediate < kernel.inputs.size()) {
    return kernel.inputs[step.immediate].lookup ? "lookup" : "";
  }
  const Reduction& reduction = kernel.reductions.at(step.immediate - kernel.inputs.size());
  if (reduction.factor) return "dot";
  const Primitive combine = reduction.combine.steps.back().primitive;
  return combine == Primitive::add ? "sum" : info(combine).name;
}

}  // namespace

std::span<const Index> extents_in(const Kernel& kernel, std::optional<uint32_t> loop) {
  return loop ? kernel.loops[*loop].extents : kernel.axes;
}

std::span<const Index> strides_in(const Access& access, std::optional<uint32_t> loop) {
  if (access.is_number || (loop && loop != access.loop)) return {};
  return loop ? access.loop_strides : access.strides;
}

bool is_ordered(const Kernel& kernel) {
  return std::ranges::any_of(kernel.outputs,
                             [](const Access& output) { return output.lookup || output.accrual; });
}

std::vector<uint64_t> varying_axes(const Kernel& kernel) {
  std::vector<uint64_t> varying;
  const auto of_result = [&](std::optional<uint32_t> result) {
    return result ? varying[kernel.body.outputs[*result]] : 0;
  };
  for (const Step& step : kernel.body.steps) {
    uint64_t axes = 0;
    for (uint32_t index = 0; index < info(step.primitive).arity; ++index)
      axes |= varying[step.operands[index]];
    if (step.primitive == Primitive::input && step.immediate < kernel.inputs.size()) {
      const Access& access = kernel.inputs[step.immediate];
      axes = of_result(access.lookup);
      for (size_t axis = 0; axis < access.strides.size(); ++axis)
        axes |= uint64_t{!access.strides[axis].is(0)} << axis;
    } else if (step.primitive == Primitive::input) {
      const Reduction& reduction = kernel.reductions[step.immediate - kernel.inputs.size()];
      axes = of_result(reduction.term) | of_result(reduction.factor);
    }
    varying.push_back(axes);
  }
  return varying;
}

std::optional<uint32_t> input_of(const Formula& formula, uint32_t result) {
  const Step* step = &formula.steps[formula.outputs[result]];
  if (step->primitive == Primitive::cast) step = &formula.steps[step->operands[0]];
  if (step->primitive != Primitive::input) return std::nullopt;
  return step->immediate;
}

std::string print_kernel(const Kernel& kernel) {
  return print_heading(kernel) + print_accesses("input", kernel.inputs) + print_reductions(kernel) +
         print_accesses("output", kernel.outputs) + kernel.body.str();
}

std::string describe_kernel(const Kernel& kernel) {
  std::string name = kernel.tiles || kernel.block_tiles ? "tiles_"
                     : is_ordered(kernel)               ? "ordered_"
                     : kernel.vectorizes_loops          ? "rows_"
                                                        : "map_";
  name += describe_extents(kernel.axes);
  for (const Loop& loop : kernel.loops) name += "_loop_" + describe_extents(loop.extents);

  std::vector<std::string_view> said = {""};
  for (const Step& step : kernel.body.steps) {
    const std::string_view word = describe_step(kernel, step);
    if (std::ranges::count(said, word) != 0) continue;
    said.push_back(word);
    name += fmt::format("_{}", word);
  }
  return name;
}

}  // namespace relight
