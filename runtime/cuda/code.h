#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/cuda/gpu.h"

namespace relight::cuda {

class Code;

/// An entry of a loaded module. Each of its parameters has 64 bits.
struct Function {
  std::string name;
  /// Which parameters are addresses, and so differ when a launch is repeated on other tensors.
  std::vector<bool> is_address;
  /// Whether it is a row of *stages* that one block runs in turn. The first parameter then has a
  /// bit for each stage that is to run, and each stage has further parameters to itself.
  bool is_sequence = false;
  FunctionHandle handle = nullptr;
  const Code* code = nullptr;
};

/// A module of the driver's, which stays loaded for as long as this lives.
class Code : public std::enable_shared_from_this<Code> {
 public:
  /// Has the driver compile the text, and finds the handle of each function.
  Code(const Gpu& gpu, const std::string& ptx, std::vector<Function> functions);
  Code(const Code&) = delete;
  Code& operator=(const Code&) = delete;
  ~Code();

  const std::vector<Function>& functions() const { return functions_; }

 private:
  /// Having delegated to this, an object is destroyed if its constructor fails.
  explicit Code(const Gpu& gpu) : gpu_(gpu) {}

  const Gpu& gpu_;
  ModuleHandle module_ = nullptr;
  std::vector<Function> functions_;
};

}  // namespace relight::cuda
