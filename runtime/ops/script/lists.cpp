// Lists.

#include <algorithm>
#include <compare>
#include <iterator>

#include "runtime/operator/define.h"
#include "runtime/ops/script/families.h"
#include "runtime/ops/script/numbers.h"
#include "runtime/ops/script/sequences.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

using Items = std::vector<Value>;

constexpr Traits parametric = {.is_parametric = true};
constexpr Traits total_parametric = {.never_fails = true, .is_parametric = true};

size_t position_of(const List& list, int64_t index) {
  return position_in("list", index, std::ssize(list.items));
}

Value joined(Items items, const Items& more) {
  items.insert(items.end(), more.begin(), more.end());
  return Value::list(std::move(items));
}

void define_reading(Registry& registry) {
  constexpr auto get = [](const List& list, int64_t index) {
    return list.items[position_of(list, index)];
  };
  constexpr auto copy = [](const List& list) { return Value::list(list.items); };
  registry.add(opaque(
      "aten::len.t(t[] a) -> int", [](const List& list) { return int64_t{std::ssize(list.items)}; },
      total_parametric));
  registry.add(opaque("aten::__getitem__.t(t[](a) list, int idx) -> t", get, parametric));
  registry.add(opaque("aten::select.t(t[](a) list, int idx) -> t", get, parametric));
  registry.add(opaque("aten::list.t(t[] l) -> t[]", copy, total_parametric));
  registry.add(opaque("aten::copy.t(t[](a) self) -> t[]", copy, total_parametric));
  registry.add(opaque(
      "aten::slice.t(t[] l, int? start=None, int? end=None, int step=1) -> t[]",
      [](const List& list, std::optional<int64_t> start, std::optional<int64_t> end, int64_t step) {
        return Value::list(sliced(list.items, start, end, step));
      },
      parametric));
  registry.add(opaque(
      "aten::add.t(t[] a, t[] b) -> t[]",
      [](const List& a, const List& b) { return joined(a.items, b.items); }, total_parametric));
  registry.add(opaque(
      "aten::mul.left_t(t[] l, int n) -> t[]",
      [](const List& list, int64_t count) { return Value::list(repeated(list.items, count)); },
      parametric));
  registry.add(composite("aten::mul.right_(int n, t[] l) -> t[]", "return l * n"));
  registry.add(composite("prim::rangelist(int n) -> int[]", "return list(range(n))"));
}

void extend(List& list, const List& other) {
  Items more = other.items;  // The two may be one list.
  std::ranges::move(more, std::back_inserter(list.items));
}

Value pop(List& list, int64_t index) {
  check(!list.items.empty(), "pop from empty list");
  const auto position = list.items.begin() + position_of(list, index);
  Value item = std::move(*position);
  list.items.erase(position);
  return item;
}

void define_writing(Registry& registry) {
  constexpr auto append = [](const Value& self, const Value& item) {
    self.as_list().items.push_back(item);
    return self;
  };
  Traits appending = total_parametric;
  appending.appends = true;
  registry.add(opaque("aten::append.t(t[](a!) self, t el) -> t[](a!)", append, appending));
  // This one promises that the list is only joined, and that the item is not written before that.
  registry.add(opaque("relight::append_part(t[](a!) self, t el) -> t[](a!)", append, appending));
  registry.add(opaque(
      "aten::_set_item.t(t[](a!) l, int idx, t el) -> t[](a!)",
      [](const Value& self, int64_t index, const Value& item) {
        self.as_list().items[position_of(self.as_list(), index)] = item;
        return self;
      },
      parametric));
  registry.add(opaque(
      "aten::insert.t(t[](a!) self, int idx, t el) -> ()",
      [](List& list, int64_t index, const Value& item) {
        const int64_t length = std::ssize(list.items);
        list.items.insert(list.items.begin() + clamped_position(index, length, 0, length), item);
      },
      total_parametric));
  registry.add(opaque(
      "aten::extend.t(t[](a!) self, t[] other) -> ()",
      [](List& list, const List& other) { extend(list, other); }, total_parametric));
  registry.add(opaque(
      "aten::add_.t(t[](a!) self, t[] b) -> t[](a!)",
      [](const Value& self, const List& other) {
        extend(self.as_list(), other);
        return self;
      },
      total_parametric));
  registry.add(opaque(
      "aten::mul_.t(t[](a!) l, int n) -> t[](a!)",
      [](const Value& self, int64_t count) {
        self.as_list().items = repeated(self.as_list().items, count);
        return self;
      },
      parametric));
  registry.add(opaque(
      "aten::pop.t(t[](a!) self, int idx=-1) -> t",
      [](List& list, int64_t index) { return pop(list, index); }, parametric));
  registry.add(opaque(
      "aten::Delete.t(t[](a!) self, int idx) -> ()",
      [](List& list, int64_t index) { pop(list, index); }, parametric));
  registry.add(opaque(
      "aten::clear.t(t[](a!) self) -> ()", [](List& list) { list.items.clear(); },
      total_parametric));
  registry.add(opaque(
      "aten::reverse.t(t[](a!) self) -> ()", [](List& list) { std::ranges::reverse(list.items); },
      total_parametric));
}

std::partial_ordering compare(const Value& a, const Value& b, int depth = 0);

std::partial_ordering compare_items(const Items& a, const Items& b, int depth) {
  constexpr int deepest = 256;  // A list may hold itself.
  check(depth < deepest, "the values are nested too deeply to be compared");
  return std::lexicographical_compare_three_way(
      a.begin(), a.end(), b.begin(), b.end(),
      [depth](const Value& x, const Value& y) { return compare(x, y, depth + 1); });
}

/// Compares as Python does. Tensors must have one element.
std::partial_ordering compare(const Value& a, const Value& b, int depth) {
  using enum Value::Tag;
  if (a.is(integer) && b.is(integer)) return a.as_int() <=> b.as_int();
  if (a.is_number() && b.is_number()) return a.to_double() <=> b.to_double();
  if (a.tag() != b.tag()) return std::partial_ordering::unordered;
  if (a.is(string)) return a.as_string() <=> b.as_string();
  if (a.is(tensor)) return compare(item(a.as_tensor()), item(b.as_tensor()));
  if (a.is(tuple)) return compare_items(a.as_tuple(), b.as_tuple(), depth);
  if (a.is(list)) return compare_items(a.as_list().items, b.as_list().items, depth);
  check(!a.is(dict) && !a.is(object), "a list's dicts and objects cannot be compared");
  return a.is_same(b) ? std::partial_ordering::equivalent : std::partial_ordering::unordered;
}

auto equal_to(const Value& wanted) {
  return [&wanted](const Value& item) { return std::is_eq(compare(item, wanted)); };
}

bool precedes(const Value& a, const Value& b) { return std::is_lt(compare(a, b)); }

int64_t index_of(const List& list, const Value& wanted) {
  const auto found = std::ranges::find_if(list.items, equal_to(wanted));
  check(found != list.items.end(), "the item is not in the list");
  return found - list.items.begin();
}

void define_searching(Registry& registry) {
  // Lists of ints are mostly sizes, which the optimizer can compare without running the program.
  registry.add(query(
      "aten::eq.int_list(int[] a, int[] b) -> bool",
      []<class Size>(const SizesOf<Size>& a, const SizesOf<Size>& b) { return a == b; },
      never_fails));
  registry.add(query(
      "aten::ne.int_list(int[] a, int[] b) -> bool",
      []<class Size>(const SizesOf<Size>& a, const SizesOf<Size>& b) { return a != b; },
      never_fails));
  registry.add(query(
      "aten::__contains__.int_list(int[] l, int item) -> bool",
      []<class Size>(const SizesOf<Size>& items, const Size& wanted) {
        return std::find(items.begin(), items.end(), wanted) != items.end();
      },
      never_fails));

  registry.add(opaque("aten::eq.t(t[] a, t[] b) -> bool",
                      [](const Value& a, const Value& b) { return std::is_eq(compare(a, b)); }));
  registry.add(opaque("aten::ne.t(t[] a, t[] b) -> bool",
                      [](const Value& a, const Value& b) { return !std::is_eq(compare(a, b)); }));
  registry.add(opaque("aten::__contains__.t(t[] l, t item) -> bool",
                      [](const List& list, const Value& wanted) {
                        return std::ranges::any_of(list.items, equal_to(wanted));
                      }));
  registry.add(
      opaque("aten::count.t(t[] self, t el) -> int", [](const List& list, const Value& wanted) {
        return int64_t{std::ranges::count_if(list.items, equal_to(wanted))};
      }));
  registry.add(
      opaque("aten::index.t(t[] self, t el) -> int",
             [](const List& list, const Value& wanted) { return index_of(list, wanted); }));
  registry.add(opaque("aten::remove.t(t[](a!) self, t el) -> ()",
                      [](List& list, const Value& wanted) { pop(list, index_of(list, wanted)); }));
}

/// Works on a copy, so that a comparison that fails loses nothing.
Items sorted(Items items, bool reverse) {
  std::stable_sort(items.begin(), items.end(), [reverse](const Value& a, const Value& b) {
    return reverse ? precedes(b, a) : precedes(a, b);
  });
  return items;
}

const Items& nonempty(const List& list) {
  check(!list.items.empty(), "an empty list has no minimum or maximum");
  return list.items;
}

void define_order(Registry& registry) {
  registry.add(opaque("aten::sort.any(t[](a!) self, bool reverse=False) -> ()",
                      [](List& list, bool reverse) { list.items = sorted(list.items, reverse); }));
  registry.add(opaque("aten::sorted.any(t[](a) self) -> t[]",
                      [](const List& list) { return Value::list(sorted(list.items, false)); }));
  registry.add(opaque("prim::min.self(t[] self) -> t",
                      [](const List& list) { return std::ranges::min(nonempty(list), precedes); }));
  registry.add(opaque("prim::max.self(t[] self) -> t",
                      [](const List& list) { return std::ranges::max(nonempty(list), precedes); }));
  registry.add(opaque("prim::min.lists(t[](a) l, t[](a) r) -> t[](a)",
                      [](const Value& a, const Value& b) { return std::min(a, b, precedes); }));
  registry.add(opaque("prim::max.lists(t[](a) l, t[](a) r) -> t[](a)",
                      [](const Value& a, const Value& b) { return std::max(a, b, precedes); }));
}

bool is_true(const Value& value) {
  return value.is(Value::Tag::string) ? !value.as_string().empty() : value.to_double() != 0;
}

void define_totals(Registry& registry) {
  constexpr auto integer_sum = [](const List& list) {
    int64_t sum = 0;
    for (const Value& number : list.items) sum = wrapping_add(sum, to_int(number));
    return sum;
  };
  registry.add(opaque("aten::sum.int(int[] self) -> int", integer_sum, never_fails));
  registry.add(opaque("aten::sum.bool(bool[] self) -> int", integer_sum, never_fails));
  registry.add(opaque(
      "aten::sum.float(float[] self) -> float",
      [](const List& list) {
        double sum = 0;
        for (const Value& number : list.items) sum += number.to_double();
        return sum;
      },
      never_fails));
  for (const std::string_view type : {"bool", "int", "float", "str"}) {
    registry.add(opaque(
        fmt::format("aten::any.{0}({0}[] self) -> bool", type),
        [](const List& list) { return std::ranges::any_of(list.items, is_true); }, never_fails));
    registry.add(opaque(
        fmt::format("aten::all.{0}({0}[] self) -> bool", type),
        [](const List& list) { return std::ranges::all_of(list.items, is_true); }, never_fails));
  }
}

}  // namespace

void define_lists(Registry& registry) {
  define_reading(registry);
  define_writing(registry);
  define_searching(registry);
  define_order(registry);
  define_totals(registry);
}

}  // namespace relight
