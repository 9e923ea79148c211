#include "interpreter/gpu/stretch_survey.h"

#include <set>

#include "compiler/analysis/effects.h"
#include "compiler/analysis/facts.h"

namespace relight {
namespace {

std::vector<Operand> members_of(const RegisterSet& registers) {
  std::vector<Operand> members;
  for (Operand operand = 0; operand < std::ssize(registers); ++operand) {
    if (registers[operand]) members.push_back(operand);
  }
  return members;
}

void add_symbols(const Node* node, std::set<uint32_t>& used, std::set<uint32_t>& bound) {
  std::vector<const Symbol*> mentioned;
  const auto mention = [&](const Node* each) {
    for (const Var* input : each->inputs()) collect_symbols(input->fact(), mentioned);
    for (const Var* output : each->outputs()) collect_symbols(output->fact(), mentioned);
  };
  // The blocks of anything else have instructions of their own, or belong to an exit.
  node->is(NodeKind::fusion_group) ? for_each_within(node, mention) : mention(node);
  if (const auto* condition = node->check<Condition>()) {
    condition->left.collect_symbols(mentioned);
    condition->right.collect_symbols(mentioned);
  }
  for (const Symbol* symbol : mentioned) used.insert(symbol->index);
  if (const auto* matches = node->check<Matches>()) {
    for (const Symbol* symbol : matches->binds) bound.insert(symbol->index);
  }
}

void add_constant(Operand operand, const Value& value, StretchSurvey& survey,
                  std::set<const Constancy*>& flags) {
  if (!value.is_reference()) return;
  const Constancy* constancy =
      value.is_tensor() ? &value.as_tensor().storage()->constancy() : nullptr;
  const bool is_fixed =
      constancy != nullptr ? !constancy->has_begun() || constancy->holds() : is_literal(value);
  (is_fixed ? survey.constants : survey.inputs).push_back(operand);
  if (constancy != nullptr && constancy->holds()) flags.insert(constancy);
}

}  // namespace

StretchSurvey survey_stretch(const Bytecode& code, uint32_t replay,
                             std::span<const RegisterSet> live) {
  const uint32_t end = code.instructions[replay].target;
  StretchSurvey survey;
  RegisterSet read(code.register_dtypes.size());
  RegisterSet written = read;
  std::set<Operand> constants;
  std::set<const Constancy*> flags;
  std::set<uint32_t> used_symbols, bound_symbols;
  RegisterSet dropped = read;
  for (const uint32_t index : usual_instructions(code, replay + 1, end - 1)) {
    const Instruction& instruction = code.instructions[index];
    const auto& [location, node, is_private] = code.origins[index];
    for (const Operand operand : instruction.drops) dropped.set(operand);
    if (instruction.opcode == Opcode::drop) continue;
    add_symbols(node, used_symbols, bound_symbols);
    if (instruction.opcode == Opcode::guard &&
        code.checks[instruction.immediate].is_about_constants()) {
      for (const Constancy* flag : code.checks[instruction.immediate].flags()) flags.insert(flag);
      continue;
    }
    for (const Operand operand : instruction.inputs)
      operand >= 0 ? void(read.set(operand)) : void(constants.insert(operand));
    for (const Operand operand : instruction.outputs) written.set(operand);
    const bool writes =
        (node->is(NodeKind::call) || node->is(NodeKind::fusion_group)) && has_effect(node);
    survey.writes = survey.writes || writes;
    survey.has_seen_writes = survey.has_seen_writes || (writes && !is_private);
    survey.checks_indices =
        survey.checks_indices || (node->op() != nullptr && node->op()->traits.checks_elements);
  }

  survey.inputs = members_of(read & live[replay + 1]);
  for (const Operand operand : constants)
    add_constant(operand, code.constants[~operand], survey, flags);
  survey.flags.assign(flags.begin(), flags.end());
  survey.outputs = members_of(written & live[end]);
  survey.cleared = members_of(dropped - live[end]);
  std::ranges::set_difference(used_symbols, bound_symbols,
                              std::back_inserter(survey.input_symbols));
  survey.output_symbols.assign(bound_symbols.begin(), bound_symbols.end());
  return survey;
}

}  // namespace relight
