#include "tools/cli/json.h"

#include <nlohmann/json.hpp>

#include "runtime/containers.h"

namespace relight {
namespace {

using Json = nlohmann::ordered_json;

Json convert(const Value& value) {
  switch (value.tag()) {
    case Value::Tag::none:
      return nullptr;
    case Value::Tag::boolean:
      return value.as_bool();
    case Value::Tag::integer:
      return value.as_int();
    case Value::Tag::floating:
      return value.as_float();
    case Value::Tag::list: {
      Json array = Json::array();
      for (const Value& item : value.as_list().items) array.push_back(convert(item));
      return array;
    }
    case Value::Tag::dict: {
      Json object = Json::object();
      for (const auto& [key, item] : value.as_dict().entries()) {
        object[key.as_string()] = convert(item);
      }
      return object;
    }
    default:
      return value.as_string();
  }
}

}  // namespace

Value record(std::initializer_list<std::pair<const char*, Value>> fields) {
  Ref<Dict> dict = make_ref<Dict>();
  for (const auto& [key, value] : fields) dict->set(key, value);
  return dict;
}

std::string to_json(const Value& value) {
  return convert(value).dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string valid_utf8(const std::string& text) {
  return Json::parse(to_json(text)).get<std::string>();
}

}  // namespace relight
