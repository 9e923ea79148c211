// Subscripts, to be read or assigned.

#include <algorithm>

#include "compiler/frontend/complex_numbers.h"
#include "compiler/frontend/conversion.h"
#include "compiler/frontend/lowering.h"
#include "compiler/frontend/typing.h"

namespace relight::frontend {
namespace {

using Kind = Expression::Kind;

/// Applies the parts of a tensor's subscript from left to right. Integers, slices and `None` make a
/// view at once. Index tensors are set aside, each at its dimension of that view.
class TensorSubscript {
 public:
  TensorSubscript(Emitter& emit, Var* tensor) : emit_(&emit), view_(tensor) {}

  /// From here on, dimensions count back from the last. `remaining` are still to be indexed.
  void skip_to_last(int64_t remaining) {
    if (is_from_end_) emit_->fail("a subscript can have only one '...'");
    is_from_end_ = true;
    dim_ = -remaining;
  }

  void slice(Var* start, Var* stop, Var* step) {
    view_ = emit_->call("aten::slice", {view_, emit_->constant(dim_++), start, stop, step});
  }

  void index(Var* index) {
    if (index->type->is(Type::Kind::none)) {
      view_ = emit_->call("aten::unsqueeze",
                          {view_, emit_->constant(is_from_end_ ? dim_ - 1 : dim_++)});
    } else if (index->type->is(Type::Kind::integer) || index->type->is(Type::Kind::number)) {
      view_ = emit_->call("aten::select",
                          {view_, emit_->constant(is_from_end_ ? dim_++ : dim_), index});
    } else {
      set_aside(index);
    }
  }

  bool is_view() const { return indices_.empty(); }

  Var* read() const {
    return is_view() ? view_ : emit_->call("aten::index", {view_, index_list()});
  }

  void write(Var* value) const {
    if (value->type->is_subtype_of(*Type::number())) {
      value = emit_->call("relight::scalar_tensor", {value, emit_->call("prim::dtype", {view_})});
    } else if (is_complex_number(value)) {
      value =
          emit_->call("relight::as_complex_operand", {value, emit_->list({view_}, view_->type)});
    }
    if (is_view()) {
      emit_->call("aten::copy_", {view_, value});
    } else {
      emit_->call("aten::index_put_", {view_, index_list(), value});
    }
  }

 private:
  void set_aside(Var* index) {
    if (is_from_end_) emit_->fail("in TorchScript a tensor or a list cannot index after '...'");
    if (index->type->is(Type::Kind::list)) index = emit_->call("aten::tensor", {index});
    index = convert(*emit_, index, Type::optional(Type::tensor()), "an index that is no int");
    while (std::ssize(indices_) < dim_) indices_.push_back(emit_->constant({}));
    indices_.push_back(index);
    ++dim_;
  }

  Var* index_list() const { return emit_->list(indices_, Type::optional(Type::tensor())); }

  Emitter* emit_;
  Var* view_;
  std::vector<Var*> indices_;
  int64_t dim_ = 0;
  bool is_from_end_ = false;
};

const Value* constant_int(const Var* var) {
  const Value* value = var->constant();
  return value != nullptr && value->is(Value::Tag::integer) ? value : nullptr;
}

std::vector<Var*> slice_items(const Emitter& emit, const std::vector<Var*>& items, Vars bounds) {
  const auto given = [&](const Var* bound) -> std::optional<int64_t> {
    if (bound->type->is(Type::Kind::none)) return std::nullopt;
    if (constant_int(bound) == nullptr) emit.fail("a tuple's slice needs constant bounds");
    return bound->constant()->as_int();
  };
  const int64_t size = std::ssize(items);
  const int64_t step = std::clamp(given(bounds[2]).value_or(1), -size - 1, size + 1);
  if (step == 0) emit.fail("a slice's step cannot be zero");
  const int64_t lowest = step > 0 ? 0 : -1;
  const auto position = [&](const Var* bound, bool is_low) {
    const std::optional<int64_t> at = given(bound);
    if (!at) return is_low ? lowest : lowest + size;
    return std::clamp(*at < 0 ? *at + size : *at, lowest, lowest + size);
  };
  const int64_t stop = position(bounds[1], step < 0);
  std::vector<Var*> kept;
  for (int64_t i = position(bounds[0], step > 0); step > 0 ? i < stop : i > stop; i += step) {
    kept.push_back(items[i]);
  }
  return kept;
}

}  // namespace

Place Lowering::element(Var* base, const Expression& index) {
  const auto fixed = [this, base](Var* read) {
    return Place{
        [read] { return read; },
        [this, base](Var*) { emit_.fail("cannot assign to this part of {}", base->type->str()); }};
  };
  switch (base->type->kind()) {
    case Type::Kind::tensor:
      return tensor_element(base, index);
    case Type::Kind::tuple:
      return fixed(tuple_element(base, index));
    case Type::Kind::object:
    case Type::Kind::list:
    case Type::Kind::dict:
    case Type::Kind::string:
      break;
    default:
      emit_.fail("a value of type {} has no items", base->type->str());
  }
  if (index.is(Kind::slice)) {
    const std::vector<Var*> bounds = slice_bounds(index);
    return fixed(emit_.call("aten::slice", {base, bounds[0], bounds[1], bounds[2]}));
  }
  Var* key = value(index);
  if (const Class* definition = class_of(base); definition != nullptr && definition->is_module() &&
                                                !definition->methods.contains("__getitem__")) {
    return fixed(submodule(base, key));
  }
  if (base->type->is(Type::Kind::object)) {
    return {[=, this] { return call_method("__getitem__", {base, key}); },
            [=, this](Var* item) { call_method("__setitem__", {base, key, item}); }};
  }
  return {[=, this] { return emit_.call("aten::__getitem__", {base, key}); },
          [=, this](Var* item) { emit_.call("aten::_set_item", {base, key, item}); }};
}

std::vector<Var*> Lowering::slice_bounds(const Expression& slice) {
  std::vector<Var*> bounds = values(slice.operands);
  if (bounds[2]->type->is(Type::Kind::none)) bounds[2] = emit_.constant(1);
  return bounds;
}

Var* Lowering::tuple_element(Var* tuple, const Expression& index) {
  const std::vector<Var*> items = emit_.items(tuple);
  if (index.is(Kind::slice)) return emit_.tuple(slice_items(emit_, items, slice_bounds(index)));
  Var* position = value(index);
  const Value* known = constant_int(position);
  if (known == nullptr) {
    return emit_.call("aten::__getitem__", {emit_.list(items, unify(types_of(items))), position});
  }
  const int64_t size = std::ssize(items);
  const int64_t at = known->as_int();
  if (at < -size || at >= size) emit_.fail("a tuple of {} items has no index {}", size, at);
  return items[at < 0 ? at + size : at];
}

Place Lowering::tensor_element(Var* tensor, const Expression& index) {
  const Expressions parts =
      index.is(Kind::tuple) ? Expressions(index.operands) : Expressions(&index, 1);
  TensorSubscript subscript(emit_, tensor);
  for (size_t i = 0; i < parts.size(); ++i) {
    const Expression& part = parts[i];
    if (part.is(Kind::ellipsis)) {
      subscript.skip_to_last(
          std::ranges::count_if(parts.subspan(i + 1), std::not_fn(&Expression::is_none)));
    } else if (part.is(Kind::slice)) {
      const std::vector<Var*> bounds = slice_bounds(part);
      subscript.slice(bounds[0], bounds[1], bounds[2]);
    } else {
      subscript.index(value(part));
    }
  }
  return {[subscript] { return subscript.read(); },
          [subscript](Var* item) { subscript.write(item); },
          subscript.is_view() ? Place::Part::view : Place::Part::copy};
}

}  // namespace relight::frontend
