#include "compiler/cache/code_image.h"

#include <algorithm>

#include "runtime/formula/math_library.h"
#include "runtime/support/digest.h"
#include "runtime/support/error.h"
#include "runtime/system/system.h"

namespace relight {
namespace {

void* address_of(const std::string& name, std::span<const LibraryFunction> own) {
  const auto found = std::ranges::find(own, name, &LibraryFunction::name);
  // LLVM itself may call other functions, such as `memset`.
  void* address = found != own.end() ? reinterpret_cast<void*>(found->address)
                                     : os::find_function(name.c_str());
  check(address != nullptr, "its code calls {}(), which this system lacks", name);
  return address;
}

}  // namespace

LoadedImage::LoadedImage(CodeImage image) : functions_(std::move(image.functions)) {
  const std::vector<LibraryFunction> own = library_functions();
  for (const auto& [offset, name] : image.imports) {
    const void* address = address_of(name, own);
    image.bytes.replace(offset, sizeof address, reinterpret_cast<const char*>(&address),
                        sizeof address);
  }
  if (!image.bytes.empty()) pages_ = os::map_code(image.bytes);
}

LoadedImage::~LoadedImage() {
  if (!pages_.empty()) os::unmap(pages_);
}

void* LoadedImage::find(std::string_view text) const {
  const auto found = functions_.find(digest(text));
  return found != functions_.end() ? &pages_[found->second] : nullptr;
}

}  // namespace relight
