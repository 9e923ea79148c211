#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "compiler/ir/source.h"
#include "runtime/support/error.h"

namespace relight::frontend {

using SourcePtr = std::shared_ptr<const Source>;

/// Fails with `name:line:column: message`, and then the line.
[[noreturn]] void fail_at(const Location& location, std::string_view message);

/// One level of a recursion that the source drives, for as long as it lives.
class Nesting {
 public:
  /// The limit is far more than programs use, and far less than a thread's stack holds.
  static constexpr int limit = 500;
  static constexpr const char* complaint =
      "the program is nested too deeply: over 500 levels, where an elif or an operator is one too";

  Nesting(int& depth, const SourcePtr& source, uint32_t offset) : depth_(depth) {
    if (depth_ >= limit) fail_at({source, offset}, complaint);
    ++depth_;
  }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { --depth_; }

 private:
  int& depth_;
};

}  // namespace relight::frontend
