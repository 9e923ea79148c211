#pragma once

// Symbolic sizes and layouts, prepared at assembly so that evaluating them is cheap.

#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/shape/layout.h"

namespace relight {

class SizeFormula {
 public:
  explicit SizeFormula(const SymInt& size = 0);

  /// `symbols` has at least one element.
  int64_t evaluate(const int64_t* symbols) const {
    if (general_) [[unlikely]] {
      return general_->evaluate(symbols);
    }
    return static_cast<int64_t>(constant_ + factor_ * static_cast<uint64_t>(symbols[symbol_]));
  }

 private:
  // Nearly every size is a constant, or linear in one symbol.
  uint64_t constant_ = 0;
  uint64_t factor_ = 0;
  uint32_t symbol_ = 0;
  std::optional<SymInt> general_;
};

class LayoutFormula {
 public:
  explicit LayoutFormula(const SymLayout& layout);

  /// The layout if it is a constant that a tensor could have, and otherwise null.
  const Layout* fixed() const { return fixed_ ? &*fixed_ : nullptr; }
  /// The `storage_size` of the fixed layout.
  size_t fixed_size() const { return fixed_size_; }

  Layout evaluate(const int64_t* symbols) const;

 private:
  std::optional<Layout> fixed_;
  size_t fixed_size_ = 0;
  DType dtype_;
  std::vector<SizeFormula> sizes_;
  std::vector<SizeFormula> strides_;
  SizeFormula offset_;
};

}  // namespace relight
