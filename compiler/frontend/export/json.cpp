#include "compiler/frontend/export/json.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include <nlohmann/json.hpp>

#include "runtime/support/error.h"

namespace relight::exported {
namespace {

/// Older files have Python's bare `Infinity`, `-Infinity` and `NaN`, which newer ones put in
/// quotes.
std::string with_special_floats_quoted(std::string_view text) {
  static constexpr std::array<std::string_view, 3> words = {"-Infinity", "Infinity", "NaN"};
  std::string quoted;
  size_t copied = 0;
  bool is_in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') is_in_string = !is_in_string;
    if (text[at] == '\\') ++at;
    if (is_in_string || at == text.size()) continue;
    const auto* word = std::ranges::find_if(
        words, [&](std::string_view each) { return text.substr(at).starts_with(each); });
    if (word == words.end()) continue;
    quoted += fmt::format("{}\"{}\"", text.substr(copied, at - copied), *word);
    copied = at + word->size();
    at = copied - 1;
  }
  return quoted.append(text.substr(copied));
}

}  // namespace

/// Builds the tree from the parser's events.
class Json::Reader {
 public:
  explicit Reader(std::string_view name) : name_(name) {
    open_.emplace_back().key_ = name;
    open_.back().content_ = Array();
  }

  Json take() { return std::move(std::get<Array>(open_.back().content_).items.front()); }

  bool null() { return add(made({})); }
  bool boolean(bool value) { return add(made(value)); }
  bool number_integer(int64_t value) { return add(made(value)); }
  bool number_unsigned(uint64_t value) {
    if (!std::in_range<int64_t>(value)) return add(made(static_cast<double>(value)));
    return add(made(static_cast<int64_t>(value)));
  }
  bool number_float(double value, const std::string& /*text*/) { return add(made(value)); }
  bool string(std::string& value) { return add(made(std::move(value))); }
  static bool binary(const nlohmann::json::binary_t& /*value*/) { return false; }

  bool key(std::string& key) {
    key_ = std::move(key);
    return true;
  }
  bool start_object(size_t /*size*/) { return open(Object()); }
  bool start_array(size_t /*size*/) { return open(Array()); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool parse_error(size_t position, const std::string& /*token*/, const std::exception& /*error*/) {
    fail("{} is not valid JSON at byte {}", name_, position);
  }

 private:
  Json made(Content content) {
    Json value;
    // An item repeats its array's key, but only for messages.
    constexpr size_t longest_repeated = 64;
    value.key_ = open_.back().is_array() ? open_.back().key_.substr(0, longest_repeated) : key_;
    value.content_ = std::move(content);
    return value;
  }

  bool add(Json value) {
    Content& around = open_.back().content_;
    auto* array = std::get_if<Array>(&around);
    (array != nullptr ? array->items : std::get<Object>(around).members)
        .push_back(std::move(value));
    return true;
  }

  bool open(Content container) {
    constexpr size_t most_levels = 300;
    check(open_.size() < most_levels, "{} is nested too deeply", name_);
    open_.push_back(made(std::move(container)));
    return true;
  }

  bool close() {
    Json finished = std::move(open_.back());
    open_.pop_back();
    return add(std::move(finished));
  }

  std::string_view name_;
  /// The containers that have begun and not ended, within one array for the whole document.
  std::vector<Json> open_;
  std::string key_;
};

Json Json::parse(std::string_view text, std::string_view name) {
  Reader reader(name);
  nlohmann::json::sax_parse(with_special_floats_quoted(text), &reader);
  return reader.take();
}

template <class Kind>
const Kind& Json::expect(std::string_view description) const {
  const Kind* content = std::get_if<Kind>(&content_);
  check(content != nullptr, "expected {} at '{}'", description, key_);
  return *content;
}

bool Json::as_bool() const { return expect<bool>("true or false"); }
int64_t Json::as_int() const { return expect<int64_t>("an integer"); }
const std::string& Json::as_string() const { return expect<std::string>("a string"); }
std::span<const Json> Json::items() const { return expect<Array>("an array").items; }
std::span<const Json> Json::members() const { return expect<Object>("an object").members; }

double Json::as_float() const {
  if (const auto* integer = std::get_if<int64_t>(&content_)) return static_cast<double>(*integer);
  if (const auto* text = std::get_if<std::string>(&content_)) {
    if (*text == "Infinity") return std::numeric_limits<double>::infinity();
    if (*text == "-Infinity") return -std::numeric_limits<double>::infinity();
    if (*text == "NaN") return std::numeric_limits<double>::quiet_NaN();
  }
  return expect<double>("a number");
}

const Json* Json::find(std::string_view key) const {
  const std::span<const Json> all = members();
  const auto found = std::ranges::find(all, key, &Json::key_);
  return found == all.end() || found->is_null() ? nullptr : &*found;
}

const Json& Json::operator[](std::string_view key) const {
  const Json* member = find(key);
  check(member != nullptr, "'{}' has no '{}'", key_, key);
  return *member;
}

const Json& Json::at(size_t index) const {
  check(index < items().size(), "'{}' has too few items", key_);
  return items()[index];
}

const Json& Json::choice() const {
  check(members().size() == 1, "expected an object with one member at '{}'", key_);
  return members().front();
}

}  // namespace relight::exported
