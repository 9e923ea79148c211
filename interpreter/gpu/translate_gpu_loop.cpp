#include "interpreter/gpu/translate_gpu_loop.h"

#include <algorithm>

#include "compiler/kernel/gpu_mapping.h"
#include "interpreter/gpu/gpu_loop_survey.h"
#include "interpreter/native/launch_operands.h"
#include "interpreter/native/loop_translator.h"

namespace relight {
namespace {

/// Nothing can interrupt a kernel, so it leaves after some tens of milliseconds.
constexpr int64_t work_in_one_launch = int64_t{1} << 23;

/// Its slots are the number of words, their source and their target.
Kernel word_copier() {
  FormulaBuilder builder;
  const Expr word = builder.input(0, DType::int64);
  return {.axes = {{0, true}},
          .inputs = {{.slot = 1, .dtype = DType::int64, .strides = {{1}}}},
          .outputs = {{.slot = 2, .dtype = DType::int64, .strides = {{1}}}},
          .body = builder.finish({&word, 1}),
          .slot_count = 3,
          .lanes = 1};
}

/// Its slots are an int64 or a float64, and its target.
Kernel number_writer(DType dtype) {
  FormulaBuilder builder;
  const Expr number = builder.input(0, dtype);
  return {.axes = {{1}},
          .inputs = {{.slot = 0, .dtype = dtype, .is_number = true, .strides = {{0}}}},
          .outputs = {{.slot = 1, .dtype = dtype, .strides = {{1}}}},
          .body = builder.finish({&number, 1}),
          .slot_count = 2,
          .lanes = 1};
}

/// Whether the host could come to other numbers than the GPU does.
bool needs_report(const Region::Statement& statement) {
  const auto* assign = std::get_if<Region::Assign>(&statement);
  const auto may_differ = [](const Step& step) {
    return info(step.primitive).kind >= PrimitiveKind::elementary;
  };
  return assign != nullptr ? std::ranges::any_of(assign->values.steps, may_differ)
                           : std::holds_alternative<Region::Load>(statement);
}

/// The variables that the region sets, and that the host may read afterwards.
Region::Variables results_of(const Region& region) {
  std::set<uint32_t> results;
  for (const Region::Statement& statement : region.statements) {
    if (const auto* leave = std::get_if<Region::Leave>(&statement))
      results.insert(leave->saved.begin(), leave->saved.end());
    if (const auto* assign = std::get_if<Region::Assign>(&statement)) {
      std::ranges::copy_if(assign->targets, std::inserter(results, results.end()),
                           [&](uint32_t variable) { return !region.variables[variable].is_local; });
    }
  }
  return {results.begin(), results.end()};
}

class GpuLoopTranslator final : LoopTranslator {
 public:
  GpuLoopTranslator(const LoopSource& loop, std::span<const RegisterSet> live, GpuLoopSurvey survey)
      : LoopTranslator(loop, live, survey.roomed, work_in_one_launch), survey_(std::move(survey)) {
    for (const SymLayout& layout : survey_.layouts) {
      made_.layouts.emplace_back(layout);
      made_.layout_words.push_back(writer_.new_cell());
    }
    made_.room_layouts.assign(survey_.room_layouts.begin(), survey_.room_layouts.end());
    made_.written.assign(survey_.written.begin(), survey_.written.end());
    made_.has_writes = !survey_.written.empty();
    made_.has_seen_writes = survey_.has_seen_writes;
    const auto body = std::span(loop.code.instructions).subspan(loop.begin, loop.end - loop.begin);
    if (std::ranges::count(body, Opcode::loop_next, &Instruction::opcode) == 1)
      made_.trips = {body.back().inputs[0], body.back().inputs[1]};
    made_.fault_address = writer_.new_cell();
    for (Operand operand = 0; operand < std::ssize(survey_.changing); ++operand) {
      if (!survey_.changing[operand] || loop.number_dtype(operand)) continue;
      writer_.mirror(operand);
      made_.identities[operand] = {writer_.new_cell(), writer_.new_cell()};
    }
  }

  std::optional<std::pair<GpuLoop, BlockLoop>> translate(const Backend& backend) && {
    writer_.assign(serials_, writer_.integer(0));
    translate_body();
    BlockLoop kernel;
    std::tie(made_.mirrors, kernel.region) = writer_.complete();
    choose_parameters(kernel);
    if (kernel.parameters.size() >= usual_gpu_parameters) return std::nullopt;
    const auto has_numbers = [](const GpuLoop::Log& log) { return log.number_dtype.has_value(); };
    if (std::ranges::any_of(kernel.region.statements, needs_report) ||
        std::ranges::any_of(made_.logs, has_numbers)) {
      kernel.reported = made_.reported = results_of(kernel.region);
    } else {
      Region shadow = kernel.region;
      std::erase_if(shadow.statements, [](const auto& each) {
        return std::holds_alternative<Region::RunKernel>(each);
      });
      made_.mirrors.function = backend.compile_region(shadow);
    }
    return std::pair(std::move(made_), std::move(kernel));
  }

 private:
  void choose_parameters(BlockLoop& kernel) {
    std::set<uint32_t> addresses(made_.mirrors.address_cells.begin(),
                                 made_.mirrors.address_cells.end());
    addresses.insert(made_.fault_address);
    for (const NativeLoop::Mirror& reference : made_.mirrors.references)
      addresses.insert({reference.bits, reference.room.value_or(reference.bits)});
    for (const GpuLoop::Log& log : made_.logs) addresses.insert(log.address);
    for (uint32_t variable = 0; variable < kernel.region.variables.size(); ++variable) {
      if (kernel.region.variables[variable].is_local &&
          std::ranges::count(made_.mirrors.live_numbers, variable, &NativeLoop::Mirror::bits) ==
              0) {
        continue;
      }
      kernel.parameters.push_back(variable);
      kernel.is_address.push_back(addresses.contains(variable));
    }
    made_.parameters = kernel.parameters;
  }

  Expr state_for(const SymLayout& layout) {
    return writer_.integer(static_cast<int64_t>(survey_.number_of(layout)) + 1);
  }

  Expr owner(Operand operand) {
    if (made_.identities.contains(operand)) return writer_.read(made_.identities[operand].owner);
    return writer_.integer(static_cast<int64_t>(writer_.reference_number(operand)) + 1);
  }

  Expr serial(Operand operand) {
    return made_.identities.contains(operand) ? writer_.read(made_.identities[operand].serial)
                                              : writer_.integer(0);
  }

  Expr is_in_room(Operand operand) {
    return (writer_.state(operand) > 0) & (owner(operand) == GpuLoop::own_room);
  }

  void set(Operand operand, Expr address, Expr state, Expr new_owner, Expr new_serial) {
    const NativeLoop::Mirror& mirror = writer_.mirror(operand);
    const GpuLoop::Identity& identity = made_.identities.at(operand);
    writer_.assign({{mirror.bits, address},
                    {mirror.state, state},
                    {identity.owner, new_owner},
                    {identity.serial, new_serial}});
  }

  Expr next_serial() {
    writer_.assign(serials_, writer_.read(serials_) + 1);
    return writer_.read(serials_);
  }

  void launch(uint32_t index) override {
    const Instruction& instruction = loop_.code.instructions[index];
    const GroupPlan& plan = loop_.group(index).plan;
    LaunchOperands operands(writer_, index);
    leave_unless(operands.are_disjoint(), index);
    for (size_t number = 0; const Operand output : instruction.outputs) {
      set(output, writer_.read(writer_.mirror(output).room.value()),
          state_for(plan.outputs[number++]), writer_.integer(GpuLoop::own_room), next_serial());
    }
    if (plan.complaint) made_.checks.emplace_back(index, writer_.new_cell());
    for (const Launch& each : plan.launches) {
      std::vector<Expr> values = {writer_.trace(each.outer_extent)};
      for (const SlotSource& source : each.slots) values.push_back(slot(source, operands));
      writer_.add(
          Region::RunKernel{writer_.formula_of(values), mapped_to_block(each, BlockLoop::threads)});
      made_.steps.emplace_back(each.outer_extent * each.work);
    }
    made_.groups.push_back(instruction.immediate);
    writer_.count_launches(std::ssize(plan.launches));
    clear(instruction.drops, index);
  }

  Expr slot(const SlotSource& source, LaunchOperands& operands) {
    if (source.kind == SlotSource::Kind::fault_site)
      return writer_.read(made_.checks.back().second);
    if (source.kind != SlotSource::Kind::fault_address) return operands.slot(source);
    return writer_.read(made_.fault_address) +
           writer_.trace(source.value * item_size(DType::int64));
  }

  void guard(const Instruction& instruction, uint32_t index) override {
    const Node* node = loop_.node(index);
    if (const GuardCheck& check = loop_.code.checks[instruction.immediate];
        check.is_about_constants()) {
      made_.flags.insert(made_.flags.end(), check.flags().begin(), check.flags().end());
    } else if (loop_.has_machine_code(index)) {
      leave_unless(holds(instruction, node), index);
    } else {
      leave_unless(
          writer_.state(instruction.inputs.front()) == state_for(*node->output()->layout()), index);
    }
  }

  void delegate(const Instruction& instruction, uint32_t index) override {
    if (is_append(instruction)) append(instruction, index);
    if (instruction.opcode == Opcode::view) view(instruction, index);
    clear(instruction.drops, index);
  }

  void view(const Instruction& instruction, uint32_t index) {
    const SymLayout& layout = *loop_.node(index)->output()->layout();
    const Operand base = instruction.inputs.front();
    const Operand result = instruction.outputs.front();
    if (!survey_.copied_views.contains(index)) {
      return set(result,
                 writer_.bits(base) + writer_.trace(layout.offset * item_size(layout.dtype)),
                 state_for(layout), owner(base), next_serial());
    }
    const Expr room = writer_.read(writer_.mirror(result).room.value());
    const size_t whole = survey_.number_of(*loop_.node(index)->input()->layout());
    copy_words(writer_.read(made_.layout_words[whole]), writer_.bits(base), room);
    set(result, room, state_for(layout), writer_.integer(GpuLoop::own_room), next_serial());
  }

  void append(const Instruction& instruction, uint32_t index) {
    const Operand list = instruction.inputs[0];
    const Operand item = instruction.inputs[1];
    const SymLayout* layout = loop_.node(index)->input(1)->layout();
    const GpuLoop::Log log = {writer_.reference_number(list),
                              layout != nullptr ? survey_.number_of(*layout) : 0,
                              loop_.number_dtype(item),
                              writer_.new_cell(),
                              writer_.new_cell(),
                              writer_.new_cell(),
                              writer_.new_cell()};
    made_.logs.push_back(log);
    made_.has_writes = true;
    Expr fits = writer_.read(log.count) < writer_.read(log.capacity);
    if (layout != nullptr)
      fits = fits & is_in_room(item) & (writer_.state(item) == state_for(*layout));
    leave_unless(fits, index);
    const Expr place =
        writer_.read(log.address) + writer_.read(log.count) * writer_.read(log.spacing);
    log.number_dtype ? write_number(writer_.bits(item), place) : move_into_log(item, log, place);
    writer_.assign(log.count, writer_.read(log.count) + 1);
    copy(list, instruction.outputs.front(), index);
  }

  void write_number(Expr number, Expr place) {
    if (number.dtype() == DType::boolean) number = cast(number, DType::int64);
    writer_.add(Region::RunKernel{writer_.formula_of(std::array{writer_.integer(1), number, place}),
                                  number_writer(number.dtype())});
  }

  /// The item moves under all its names, and so stays one tensor.
  void move_into_log(Operand item, const GpuLoop::Log& log, Expr place) {
    copy_words(writer_.read(made_.layout_words[log.layout]), writer_.bits(item), place);
    for (const auto& [name, identity] : made_.identities) {
      if (!survey_.roomed[name]) continue;
      const Expr is_item = serial(name) == serial(item);
      writer_.assign({{writer_.mirror(name).bits, where(is_item, place, writer_.bits(name))},
                      {identity.owner,
                       where(is_item, writer_.integer(-std::ssize(made_.logs)), owner(name))}});
    }
  }

  void copy_words(Expr count, Expr from, Expr to) {
    writer_.add(
        Region::RunKernel{writer_.formula_of(std::array{count, count, from, to}), word_copier()});
  }

  bool has_room(Operand operand) { return operand >= 0 && survey_.roomed[operand]; }

  /// A room has only one register, so a second name gets a copy in its own.
  void copy(Operand from, Operand to, uint32_t index) override {
    if (loop_.number_dtype(to)) return writer_.copy(from, to, index);
    set(to, writer_.bits(from), writer_.state(from), owner(from), serial(from));
    if (!has_room(from)) return;
    writer_.when(is_in_room(from), [&] {
      Expr words = writer_.integer(0);
      for (const size_t layout : made_.room_layouts)
        words = where(writer_.state(from) == state_for(survey_.layouts[layout]),
                      writer_.read(made_.layout_words[layout]), words);
      const Expr room = writer_.read(writer_.mirror(to).room.value());
      copy_words(words, writer_.bits(from), room);
      writer_.assign(writer_.mirror(to).bits, room);
    });
  }

  void move(Operand from, Operand to, uint32_t index) override {
    if (loop_.number_dtype(to)) return writer_.copy(from, to, index);
    set(to, writer_.bits(from), writer_.state(from), owner(from), serial(from));
    if (has_room(from)) {
      const uint32_t own = writer_.mirror(from).room.value();
      const uint32_t other = writer_.mirror(to).room.value();
      writer_.assign({{own, writer_.read(other)}, {other, writer_.read(own)}});
    }
    clear({&from, 1}, index);
  }

  void clear(std::span<const Operand> registers, uint32_t /*index*/) override {
    for (const Operand operand : registers) {
      if (!loop_.number_dtype(operand))
        writer_.assign(writer_.mirror(operand).state, writer_.integer(NativeLoop::empty));
    }
  }

  /// The interpreter goes on at the loop's test, and comes back from there.
  void pause(const Instruction& loop_next, uint32_t /*index*/) override {
    writer_.leave_for(loop_next.target - 1);
  }

  const GpuLoopSurvey survey_;
  GpuLoop made_;
  /// Counts the tensors that the kernel has made.
  const uint32_t serials_ = writer_.new_local(DType::int64);
};

}  // namespace

std::optional<std::pair<GpuLoop, BlockLoop>> translate_gpu_loop(const LoopSource& loop,
                                                                std::span<const RegisterSet> live,
                                                                const Backend& backend) {
  std::optional<GpuLoopSurvey> survey = GpuLoopSurvey::of(loop, backend);
  if (!survey) return std::nullopt;
  return GpuLoopTranslator(loop, live, std::move(*survey)).translate(backend);
}

}  // namespace relight
