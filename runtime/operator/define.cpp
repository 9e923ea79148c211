#include "runtime/operator/define.h"

#include <algorithm>

#include "runtime/tensor_copy.h"

namespace relight {
namespace {

/// Drops blank lines, and takes the first line's indentation off every line.
std::string dedented(std::string_view text) {
  std::string result;
  size_t margin = std::string_view::npos;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    const size_t indentation = line.find_first_not_of(' ');
    if (indentation == std::string_view::npos) continue;
    margin = std::min(margin, indentation);
    result.append(line.substr(margin)).push_back('\n');
  }
  return result;
}

}  // namespace

Operator declare(std::string_view schema, Form form, Traits traits) {
  return {.schema = Schema::parse(schema), .form = form, .traits = traits};
}

Operator composite(std::string_view schema, std::string_view body) {
  Operator result = declare(schema, Form::composite);
  result.body = dedented(body);
  return result;
}

Tensor binding::concatenate(PlacementOf<int64_t> placement, const List& tensors) {
  Tensor whole =
      Tensor::empty(std::move(placement.whole), tensors.items.front().as_tensor().stream());
  for (size_t index = 0; index < placement.parts.size(); ++index) {
    copy_elements(whole.view(std::move(placement.parts[index])), tensors.items[index].as_tensor());
  }
  return whole;
}

}  // namespace relight
