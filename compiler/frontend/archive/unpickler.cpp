#include "compiler/frontend/archive/unpickler.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <unordered_map>

#include "compiler/frontend/archive/pickle_opcode.h"
#include "compiler/frontend/archive/pickled.h"
#include "compiler/frontend/packed_classes.h"
#include "runtime/nested_values.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

/// A pickled thing, with what the machine must know to keep the result a bounded tree.
struct Entry {
  Pickled pickled;
  int depth = 1;
  /// The values that a walk from here meets.
  size_t weight = 1;
  /// Once an entry is inside something else it may not change, and so no cycle can close.
  bool is_sealed = false;
  bool awaits_state = false;
  /// The class of a packed layer, which is no object here but a tuple.
  std::string packed_class;
};

using Entries = std::vector<Entry*>;

/// The byte order of the tensors' elements. A pickle's own numbers are the same everywhere.
std::endian byte_order(const ZipReader& zip) {
  const std::string order = zip.has("byteorder") ? zip.read("byteorder") : "little";
  check(order == "little" || order == "big", "the archive's byte order is damaged");
  return order == "little" ? std::endian::little : std::endian::big;
}

class Unpickler {
 public:
  Unpickler(const ZipReader& zip, std::string_view name, std::string_view bytes,
            ArchiveClasses* classes)
      : zip_(zip),
        byte_order_(byte_order(zip)),
        name_(name),
        rest_(bytes),
        classes_(classes),
        heaviest_(bytes.size() + most_repeated_values) {}

  Pickled run() {
    while (true) {
      const auto opcode = static_cast<PickleOpcode>(read_unsigned(1));
      if (opcode == PickleOpcode::stop) return seal(*pop(1).front());
      step(opcode);
    }
  }

 private:
  void step(PickleOpcode opcode) {
    using enum PickleOpcode;
    switch (opcode) {
      case protocol:
        return skip(1);
      case frame:
        return skip(8);
      case mark:
        return marks_.push_back(stack_.size());
      case none:
        return push_value({});
      case true_value:
      case false_value:
        return push_value(opcode == true_value);
      case unsigned1:
        return push_value(static_cast<int64_t>(read_unsigned(1)));
      case unsigned2:
        return push_value(static_cast<int64_t>(read_unsigned(2)));
      case signed4:
        return push_value(read_signed(4));
      case long_integer:
        return push_value(read_signed(read_unsigned(1)));
      case floating:
        return push_value(std::bit_cast<double>(__builtin_bswap64(read_unsigned(8))));
      case string1:
        return push_value(std::string(read(read_unsigned(1))));
      case string4:
        return push_value(std::string(read(read_unsigned(4))));
      case empty_tuple:
        return push_tuple({});
      case single:
        return push_tuple(pop(1));
      case pair:
        return push_tuple(pop(2));
      case triple:
        return push_tuple(pop(3));
      case tuple:
        return push_tuple(pop_to_mark());
      case empty_list:
        return push_value(make_ref<List>());
      case append:
        return extend_list(pop(1));
      case append_all:
        return extend_list(pop_to_mark());
      case empty_dict:
        return push_value(make_ref<Dict>());
      case set_item:
        return extend_dict(pop(2));
      case set_items:
        return extend_dict(pop_to_mark());
      case remember1:
        return remember(read_unsigned(1));
      case remember4:
        return remember(read_unsigned(4));
      case remember_next:
        return remember(memo_.size());
      case recall1:
        return recall(read_unsigned(1));
      case recall4:
        return recall(read_unsigned(4));
      case global:
        return push_global_from_lines();
      case stack_global:
        return push_global_from(pop(2));
      case call:
        return push_result(pop(2));
      case new_object:
        return push_object(pop(2));
      case set_state:
        return restore(pop(1));
      case persistent_id:
        return push_storage(pop(1).front()->pickled.tuple_items());
      default:
        fail("the pickle instruction {:#04x} builds nothing that TorchScript has",
             static_cast<int>(opcode));
    }
  }

  std::string_view read(size_t count) {
    check(count <= rest_.size(), "the pickle ends too early");
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return bytes;
  }

  void skip(size_t count) { read(count); }

  std::string_view read_line() {
    const std::string_view line = read(rest_.find('\n'));
    skip(1);
    return line;
  }

  uint64_t read_unsigned(size_t width) {
    check(width <= sizeof(uint64_t), "an integer does not fit in 64 bits");
    static_assert(std::endian::native == std::endian::little);
    uint64_t number = 0;
    std::memcpy(&number, read(width).data(), width);
    return number;
  }

  int64_t read_signed(size_t width) {
    if (width == 0) return 0;
    const uint64_t bits = read_unsigned(width);
    const size_t unused = 64 - 8 * width;
    return static_cast<int64_t>(bits << unused) >> unused;
  }

  Entry& push(Pickled pickled) {
    // One byte can make a value that takes two hundred.
    check(entries_.size() < (size_t{1} << 20) + 2 * zip_.archive_size(),
          "it has too many values for a file of its size");
    return *stack_.emplace_back(&entries_.emplace_back(Entry{std::move(pickled)}));
  }

  void push_value(Value value) { push({std::move(value)}); }

  size_t floor() const { return marks_.empty() ? 0 : marks_.back(); }

  Entry& top() {
    check(stack_.size() > floor(), "the pickle's stack is empty");
    return *stack_.back();
  }

  Entries pop(size_t count) {
    check(stack_.size() >= floor() + count, "the pickle's stack is empty");
    Entries popped(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return popped;
  }

  Entries pop_to_mark() {
    check(!marks_.empty(), "the pickle lacks a mark");
    Entries popped = pop(stack_.size() - floor());
    marks_.pop_back();
    return popped;
  }

  void remember(uint64_t key) { memo_[key] = &top(); }

  void recall(uint64_t key) {
    const auto found = memo_.find(key);
    check(found != memo_.end(), "the pickle recalls something that it never stored");
    stack_.push_back(found->second);
  }

  static bool is_foreign(const Entry& entry) {
    return std::holds_alternative<Pickled::Foreign>(entry.pickled.content);
  }

  static const Pickled& seal(Entry& entry) {
    check(!entry.awaits_state, "an object is used before it has its attributes");
    entry.is_sealed = true;
    return entry.pickled;
  }

  /// Must come before `holder` takes in the parts.
  void nest(Entry& holder, const Entries& parts) const {
    for (Entry* part : parts) {
      seal(*part);
      holder.depth = std::max(holder.depth, part->depth + 1);
      holder.weight += part->weight;
    }
    check(!holder.is_sealed, "a value contains itself");
    check(holder.depth <= deepest_nesting, "values are nested more than {} deep", deepest_nesting);
    check(holder.weight <= heaviest_, "shared values are repeated too often");
  }

  void push_tuple(const Entries& parts) {
    Entry& tuple = push({});
    nest(tuple, parts);
    std::vector<Pickled> items;
    items.reserve(parts.size());
    for (const Entry* part : parts) items.push_back(part->pickled);
    tuple.pickled = Pickled::tuple(std::move(items));
  }

  /// Whether the container on top can take the items. If not, it is of no use either.
  bool admit(const Entries& items) {
    if (is_foreign(top())) return false;
    nest(top(), items);
    for (const Entry* item : items) {
      if (std::optional<Pickled::Foreign> foreign = item->pickled.as_foreign()) {
        check(!top().awaits_state, "an object is used before it has its attributes");
        count_copied(item->weight);
        top().pickled = {Pickled::Foreign{foreign->complaint}};
        return false;
      }
    }
    return true;
  }

  void extend_list(const Entries& items) {
    if (!admit(items)) return;
    List& list = top().pickled.value().as_list();
    for (const Entry* item : items) list.items.push_back(item->pickled.value());
  }

  void extend_dict(const Entries& keys_and_values) {
    check(keys_and_values.size() % 2 == 0, "a dict's key has no value");
    const Value dict = top().pickled.plain_parts();
    if (is_foreign(top())) {
      if (dict.is_none()) return;
      nest(top(), keys_and_values);
    } else if (!admit(keys_and_values)) {
      std::get<Pickled::Foreign>(top().pickled.content).parts = dict;
    }
    for (size_t index = 0; index < keys_and_values.size(); index += 2) {
      const Pickled& key = keys_and_values[index]->pickled;
      if (std::holds_alternative<Value>(key.content))
        dict.as_dict().set(key.value(), keys_and_values[index + 1]->pickled.plain_parts());
    }
  }

  void push_global(std::string_view module, std::string_view name) {
    constexpr size_t longest = 1000;
    check(module.size() + name.size() <= longest, "a class's name is longer than {} bytes",
          longest);
    push(Pickled::global(fmt::format("{}.{}", module, name)));
  }

  void push_global_from_lines() {
    const std::string_view module = read_line();
    push_global(module, read_line());
  }

  void push_global_from(const Entries& names) {
    push_global(names[0]->pickled.value().as_string(), names[1]->pickled.value().as_string());
  }

  bool is_own_class(std::string_view name) const {
    return classes_ != nullptr && name.starts_with("__torch__.");
  }

  void push_result(const Entries& call) {
    const Pickled& callee = call[0]->pickled;
    if (!is_foreign(*call[0]) && is_own_class(callee.global_name())) {
      push({classes_->enum_member(callee.global_name(), call[1]->pickled.value())});
      return;
    }
    if (is_foreign(*call[0]) || !is_builder(callee.global_name())) {
      push({Pickled::Foreign{callee.as_foreign().value_or(Pickled::Foreign()).complaint}});
      return;
    }
    const std::vector<Pickled> arguments = call[1]->pickled.tuple_items();
    Entry& result = push(call_builder(callee.global_name(), arguments));
    const Value value = result.pickled.plain_parts();
    if (arguments.empty()) return;
    const auto* first = std::get_if<Value>(&arguments.front().content);
    count_copied(first != nullptr && first->is_same(value) ? arguments.size() : call[1]->weight);
    if (value.is_tensor()) return count_made_bytes(value.as_tensor());
    // The result may be one of the arguments under a second name.
    nest(result, {call[1]});
    seal(result);
  }

  void count_copied(size_t values) {
    copied_ += values;
    check(copied_ <= heaviest_, "shared values are repeated too often");
  }

  /// A quantized tensor is built anew, four times as large, each time that it is named.
  void count_made_bytes(const Tensor& tensor) {
    if (tensor.storage()->is_unique()) made_bytes_ += tensor.storage()->size();
    check(made_bytes_ <= (size_t{16} << 20) + 16 * read_bytes_,
          "shared values are repeated too often");
  }

  void push_object(const Entries& call) {
    const std::string& name = call[0]->pickled.global_name();
    if (!is_own_class(name)) {
      push({Pickled::Foreign{fmt::format("it holds an instance of the Python class {}", name)}});
      return;
    }
    const bool is_packed = packed_state_type(name) != nullptr;
    Entry& object = push({is_packed ? Value() : Value(classes_->create(name))});
    object.awaits_state = true;
    if (is_packed) object.packed_class = name;
  }

  void restore(const Entries& state) {
    Entry& target = top();
    if (is_foreign(target)) return;
    // An OrderedDict's own attributes, such as the `_metadata` of a state dict, are of no use.
    if (target.pickled.value().is(Value::Tag::dict)) return;
    check(target.awaits_state, "attributes are given to something other than a new object");
    nest(target, state);
    if (!target.packed_class.empty()) {
      target.pickled = {restore_packed(target.packed_class, state.front()->pickled.value())};
      for_each_tensor(target.pickled.value(),
                      [&](const Tensor& tensor) { count_made_bytes(tensor); });
    } else {
      classes_->restore(&target.pickled.value().as_object(), state.front()->pickled.value());
    }
    target.awaits_state = false;
  }

  /// `id` is `("storage", class, key, device, element count)`, to which PyTorch 1.3 adds a `None`.
  void push_storage(const std::vector<Pickled>& id) {
    const bool has_known_form = id.size() == 5 || (id.size() == 6 && id[5].value().is_none());
    check(has_known_form && id[0].value().as_string() == "storage", "expected a storage");
    // Only a model's own layers can take quantized tensors.
    const std::optional<QuantizedKind> quantized =
        classes_ != nullptr ? quantized_kind(id[1].global_name()) : std::nullopt;
    const DType dtype = quantized ? quantized->dtype : storage_dtype(id[1].global_name());
    const int bits = quantized ? quantized->bits : 8;
    check(id[1].global_name() != untyped_storage || byte_order_ == std::endian::native,
          "relight cannot read this dtype from a big-endian file");
    const std::string member = fmt::format("{}/{}", name_, id[2].value().as_string());
    auto [found, is_new] = storages_.try_emplace(member);
    if (is_new) {
      found->second = {load_storage(member, dtype), dtype};
      read_bytes_ += found->second.storage->size();
    }

    const auto& [storage, first_dtype, first_bits] = found->second;
    check(dtype == first_dtype || storage->size() == 0, "{} is used with two dtypes", member);
    const auto count = static_cast<int64_t>(storage->size()) / item_size(dtype);
    check(id[4].value().as_int() <= count * (8 / bits), "{} is shorter than the pickle says",
          member);
    push({Pickled::Elements{storage, dtype, bits}});
  }

  Ref<Storage> load_storage(const std::string& member, DType dtype) const {
    Ref<Storage> storage = zip_.read_storage(member);
    normalize_elements(*storage, dtype, byte_order_);
    return storage;
  }

  const ZipReader& zip_;
  std::endian byte_order_;
  std::string_view name_;
  std::string_view rest_;
  ArchiveClasses* classes_;
  size_t heaviest_;
  /// The values that builders have gone through.
  size_t copied_ = 0;
  /// The sizes of the storages that came from the file, and of those that builders made.
  size_t read_bytes_ = 0;
  size_t made_bytes_ = 0;

  std::deque<Entry> entries_;
  Entries stack_;
  std::vector<size_t> marks_;
  std::unordered_map<uint64_t, Entry*> memo_;
  std::unordered_map<std::string, Pickled::Elements> storages_;
};

}  // namespace

Pickled run_pickle(const ZipReader& zip, std::string_view name, ArchiveClasses* classes) {
  const std::string bytes = zip.read(fmt::format("{}.pkl", name));
  try {
    return Unpickler(zip, name, bytes, classes).run();
  } catch (const Error& error) {
    error.rethrow_as(fmt::format("{}.pkl: {}", name, error.what()));
  }
}

Value unpickle(const ZipReader& zip, std::string_view name, ArchiveClasses* classes) {
  const Pickled result = run_pickle(zip, name, classes);
  if (const auto foreign = result.as_foreign())
    fail("{}.pkl: {}", name, foreign->complaint.as_string());
  return result.value();
}

}  // namespace relight
