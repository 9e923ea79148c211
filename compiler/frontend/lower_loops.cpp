// Loops, what they walk, and comprehensions.

#include <algorithm>
#include <set>

#include "compiler/frontend/conversion.h"
#include "compiler/frontend/lowering.h"
#include "compiler/frontend/typing.h"

namespace relight::frontend {
namespace {

using Kind = Expression::Kind;
using Names = std::set<std::string_view>;

void collect_targets(const Expression& target, Names& names) {
  if (target.is(Kind::name)) names.insert(target.text);
  if (target.is(Kind::tuple) || target.is(Kind::list) || target.is(Kind::starred)) {
    for (const Expression& part : target.operands) collect_targets(part, names);
  }
}

void collect_assigned(const Statement& statement, Names& names) {
  using enum Statement::Kind;
  if (statement.kind == assign) {
    for (size_t i = 0; i + 1 < statement.operands.size(); ++i) collect_targets(statement[i], names);
  }
  if (statement.kind == declare || statement.kind == for_loop) collect_targets(statement[0], names);
  if (statement.kind == augment) collect_targets(statement[0][0], names);
  if (statement.kind == with && statement.operands.size() > 1) collect_targets(statement[1], names);
  for (const Statement& inner : statement.body) collect_assigned(inner, names);
  for (const Statement& inner : statement.otherwise) collect_assigned(inner, names);
}

/// Gives a loop one more carried value, and returns what it is after the loop. `next` is null where
/// it will not be read.
Var* carry_out(Node* loop, Var* initial, Var* next, const TypePtr& type) {
  Block* block = loop->block();
  loop->add_input(initial);
  block->add_result(next != nullptr ? next : block->parameters()[loop->outputs().size() + 1]);
  return loop->add_output(type);
}

bool is_true(const Expression& expression) {
  return expression.value.is(Value::Tag::boolean) && expression.value.as_bool();
}

}  // namespace

void Lowering::while_loop(const Statement& statement) {
  const Test condition = test(statement[0]);
  if (condition.settled == false) return;
  Loop state = carried_by(statement);
  state.condition = &statement[0];
  loop(state, emit_.constant(INT64_MAX), condition.value, [&](Var*) {
    refine(condition.if_true);
    statements(statement.body);
  });
  if (!is_true(statement[0]) || state.has_break) return;
  if (!flow_.departure) throw Unreachable();
  flow_.goes_on = false;
}

void Lowering::for_loop(const Statement& statement) {
  const Iterable source = iterable(statement[1]);
  if (source.length != nullptr) {
    Loop state = carried_by(statement);
    return loop(state, source.length, emit_.truth(true), [&](Var* counter) {
      assign(statement[0], source.item(counter));
      statements(statement.body);
    });
  }
  const bool was_unrolling = std::exchange(targets_.is_unrolling, true);
  for (Var* item : source.unrolled) {
    emit_.check_room(1);
    unless_left([&] {
      assign(statement[0], item);
      statements(Statements(statement.body).first(statement.body.size() - 1));
    });
  }
  targets_.is_unrolling = was_unrolling;
}

Lowering::Loop Lowering::carried_by(const Statement& statement) const {
  Names names;
  collect_assigned(statement, names);
  Loop state;
  for (const std::string_view name : names) {
    const Binding* binding = find(name);
    if (binding != nullptr && std::holds_alternative<Var*>(binding->meaning)) {
      state.carried.emplace_back(name, std::get<Var*>(binding->meaning));
    }
  }
  return state;
}

void Lowering::loop(Loop& state, Var* limit, Var* condition,
                    const std::function<void(Var*)>& body) {
  Node* node = emit_.builder.node(NodeKind::loop, {limit, condition});
  Arm arm{node->add_block()};
  within(arm, [&] {
    targets_ = {targets_.result_type, &state};
    Var* counter = arm.block->add_parameter(Type::integer());
    for (const auto& [name, initial] : state.carried)
      bind(name, arm.block->add_parameter(initial->type));
    body(counter);
  });
  Departure end = arm.flow.departure.value_or(Departure{.repeats = emit_.truth(true)});
  end.carried.resize(state.carried.size());
  arm.block->add_result(end.repeats);
  for (size_t i = 0; i < state.carried.size(); ++i) {
    const auto& [name, initial] = state.carried[i];
    bind(name, carry_out(node, initial, end.carried[i], initial->type));
  }
  if (end.result == nullptr) return;
  const TypePtr type = end.result->type;
  arm.block->add_parameter(Type::boolean());
  arm.block->add_parameter(type);
  Var* has_returned = carry_out(node, emit_.truth(false), end.returns, Type::boolean());
  leave_function(
      carry_out(node, Builder(node).value(NodeKind::uninitialized, {}, type), end.result, type));
  flow_.goes_on = true;
  flow_.has_left = has_returned;
}

void Lowering::end_iteration(bool is_break) {
  if (targets_.is_unrolling) emit_.fail("a loop over a tuple can have no 'break' or 'continue'");
  if (targets_.loop == nullptr) emit_.fail("this is not inside a loop");
  Loop& state = *targets_.loop;
  state.has_break |= is_break;
  Departure departure{.returns = emit_.truth(false), .repeats = emit_.truth(!is_break)};
  for (const auto& [name, initial] : state.carried) {
    // As the name for what is thrown away, `_` may take another type, which is then not carried.
    Var* const* current = std::get_if<Var*>(&find(name)->meaning);
    if (name == "_" && (current == nullptr || !(*current)->type->is_subtype_of(*initial->type))) {
      departure.carried.push_back(initial);
      continue;
    }
    const std::string role = fmt::format("at the end of each iteration '{}'", name);
    departure.carried.push_back(convert(emit_, as_value(find(name)->meaning), initial->type, role));
    bind(name, departure.carried.back());
  }
  if (!is_break && state.condition != nullptr) departure.repeats = test(*state.condition).value;
  leave(std::move(departure));
}

Iterable Lowering::iterable(const Expression& expression) {
  const At at(*this, expression.offset);
  if (const std::string path = called_path(expression); !path.empty()) {
    const Expressions arguments = std::span(expression.operands).subspan(1);
    if (path == "range") return range(values(arguments));
    if (path == "zip") return zip(arguments);
    if (path == "enumerate") return enumerate(expression);
  }
  const Meaning source = meaning(expression);
  const auto* path = std::get_if<std::string>(&source);
  Class* definition = path == nullptr ? nullptr : definitions_.find_class(*path);
  if (definition == nullptr || !definition->is_enum()) return iterable(as_value(source));
  std::vector<Var*> members;
  for (const Statement& member : definition->syntax->statements) {
    if (member.kind == Statement::Kind::assign)
      members.push_back(enum_member(*definition, member[0].text));
  }
  return indexed({members});
}

Iterable Lowering::iterable(Var* sequence) {
  switch (sequence->type->kind()) {
    case Type::Kind::tuple:
      return {emit_.items(sequence)};
    case Type::Kind::dict:
      return iterable(emit_.call("aten::keys", {sequence}));
    case Type::Kind::tensor:
      return {{}, emit_.call("aten::len", {sequence}), [this, sequence](Var* index) {
                return emit_.call("aten::select", {sequence, emit_.constant(0), index});
              }};
    case Type::Kind::list:
    case Type::Kind::string:
      return {{}, emit_.call("aten::len", {sequence}), [this, sequence](Var* index) {
                return emit_.call("aten::__getitem__", {sequence, index});
              }};
    default:
      emit_.fail("cannot loop over a value of type {}", sequence->type->str());
  }
}

Iterable Lowering::indexed(Iterable source) {
  if (source.length != nullptr) return source;
  return iterable(emit_.list(source.unrolled, unify(types_of(source.unrolled))));
}

Iterable Lowering::range(const std::vector<Var*>& bounds) {
  if (bounds.empty() || bounds.size() > 3) emit_.fail("range takes 1 to 3 arguments");
  const auto bound = [&](size_t i) {
    return i < bounds.size() ? convert(emit_, bounds[i], Type::integer(), "an argument of range")
                             : emit_.constant(1);
  };
  Var* start = bound(0);
  if (bounds.size() == 1) return {{}, start, [](Var* index) { return index; }};
  Var* stop = bound(1);
  Var* step = bound(2);
  return {{}, emit_.call("aten::__range_length", {start, stop, step}), [=, this](Var* index) {
            return emit_.call("aten::__derive_index", {index, start, step});
          }};
}

Iterable Lowering::zip(Expressions sources) {
  if (sources.empty()) emit_.fail("zip needs an argument");
  std::vector<Iterable> parts;
  for (const Expression& source : sources) parts.push_back(iterable(source));
  Iterable zipped;
  if (std::ranges::all_of(parts, [](const Iterable& part) { return part.length == nullptr; })) {
    for (size_t i = 0;; ++i) {
      std::vector<Var*> row;
      for (const Iterable& part : parts) {
        if (i == part.unrolled.size()) return zipped;
        row.push_back(part.unrolled[i]);
      }
      zipped.unrolled.push_back(emit_.tuple(row));
    }
  }
  for (Iterable& part : parts) {
    part = indexed(std::move(part));
    zipped.length = zipped.length == nullptr
                        ? part.length
                        : emit_.call("prim::min", {zipped.length, part.length});
  }
  zipped.item = [this, parts = std::move(parts)](Var* index) {
    std::vector<Var*> row;
    row.reserve(parts.size());
    for (const Iterable& part : parts) row.push_back(part.item(index));
    return emit_.tuple(row);
  };
  return zipped;
}

Iterable Lowering::enumerate(const Expression& call) {
  const Expressions arguments = std::span(call.operands).subspan(1);
  expect_count(arguments, 1, 2);
  Iterable source = iterable(arguments[0]);
  Var* start = nullptr;
  if (arguments.size() == 2) {
    const bool is_named = arguments[1].is(Kind::keyword) && arguments[1].text == "start";
    start = value(is_named ? arguments[1][0] : arguments[1]);
  }
  const auto numbered = [this, start](Var* index, Var* item) {
    return emit_.tuple({start == nullptr ? index : emit_.call("aten::add", {index, start}), item});
  };
  int64_t position = 0;
  for (Var*& item : source.unrolled) item = numbered(emit_.constant(position++), item);
  source.item = [numbered, item = source.item](Var* index) { return numbered(index, item(index)); };
  return source;
}

void Lowering::for_each(Iterable source, const std::function<void(Var*)>& body) {
  source = indexed(std::move(source));
  Loop state;
  loop(state, source.length, emit_.truth(true), [&](Var* counter) { body(source.item(counter)); });
}

Var* Lowering::comprehension(const Expression& expression, const TypePtr& hint) {
  const Expression& entry = expression[0];
  Var* made = container({.kind = entry.kind}, hint);
  const bool is_hinted = hint && made->type->is_subtype_of(*hint) && !hint->is(Type::Kind::any);
  clauses(std::span(expression.operands).subspan(1), [&] {
    const std::vector<TypePtr> hints = is_hinted ? made->type->elements() : std::vector<TypePtr>();
    std::vector<Var*> parts = values(entry.operands, hints);
    if (parts.size() != made->type->elements().size()) emit_.fail("expected one item before 'for'");
    for (size_t i = 0; i < hints.size(); ++i)
      parts[i] = convert(emit_, parts[i], hints[i], "an item");
    if (entry.is(Kind::list)) {
      if (!is_hinted) made->type = Type::list(parts[0]->type);
      emit_.call("aten::append", {made, parts[0]});
    } else {
      if (!is_hinted) made->type = Type::dict(parts[0]->type, parts[1]->type);
      emit_.call("aten::_set_item", {made, parts[0], parts[1]});
    }
    if (!is_modest(*made->type)) emit_.fail("this value's type is too large");
  });
  return made;
}

void Lowering::clauses(Expressions rest, const Action& innermost) {
  if (rest.empty()) return innermost();
  const Expression& clause = rest.front();
  const At at(*this, clause.offset);
  if (clause.is(Kind::for_clause)) {
    return for_each(iterable(clause[1]), [&](Var* item) {
      assign(clause[0], item);
      clauses(rest.subspan(1), innermost);
    });
  }
  const auto kept = [&]() -> Var* {
    clauses(rest.subspan(1), innermost);
    return nullptr;
  };
  choose(test(clause[0]), kept, []() -> Var* { return nullptr; });
}

}  // namespace relight::frontend
