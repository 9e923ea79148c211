#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

namespace relight {

/// The machine code of many kernels and regions with their constants, linked so that it runs from
/// the start of any page. Loading it takes no LLVM.
struct CodeImage {
  std::string bytes;
  /// Where each function starts, by the digest of its kernel's or its region's text.
  std::map<std::string, uint64_t> functions;
  /// The places that are to hold the address of one of the process's functions, with its name.
  std::map<uint64_t, std::string> imports;
};

/// An image for this processor, ready to run for as long as this lives.
class LoadedImage {
 public:
  explicit LoadedImage(CodeImage image);
  LoadedImage(const LoadedImage&) = delete;
  LoadedImage& operator=(const LoadedImage&) = delete;
  ~LoadedImage();

  /// The function for the kernel or the region that has this text, or null.
  void* find(std::string_view text) const;

 private:
  std::map<std::string, uint64_t> functions_;
  std::span<std::byte> pages_;
};

}  // namespace relight
