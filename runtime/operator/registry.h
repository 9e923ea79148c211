#pragma once

#include <deque>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/operator/operator.h"

namespace relight {

class Derivatives;

class Registry {
 public:
  /// Every operator that relight has.
  static const Registry& builtin();

  /// While it lives, this thread's `overloads` fall back on the host's own operators, if any.
  class Extension {
   public:
    explicit Extension(const Registry* custom);
    Extension(const Extension&) = delete;
    Extension& operator=(const Extension&) = delete;
    ~Extension();

   private:
    const Registry* outer_;
  };

  /// Overloads are tried in the order of their definition.
  void add(Operator definition);

  /// Sets the `run_complex` of an operator that was added, by its name as `get` takes it.
  void extend_to_complex(std::string_view qualified_name, std::function<Value(Arguments)> kernel);
  /// Sets the `run_unsigned` of an operator that was added.
  void extend_to_unsigned(const Operator& op, std::function<Value(Arguments)> kernel);

  /// Gives each functional tensor operator the in-place and `out=` forms that it lacks, as
  /// composites that compute the result and then assign it.
  void derive_writing_forms();

  /// The overloads with a name such as `aten::add`, of which there may be none.
  std::span<const Operator* const> overloads(std::string_view name) const;
  /// Finds an operator by a name such as `aten::add.Tensor`, or `aten::relu` for the unnamed
  /// overload.
  const Operator& get(std::string_view qualified_name) const;

  const std::deque<Operator>& operators() const { return operators_; }

 private:
  std::deque<Operator> operators_;
  std::map<std::string, std::vector<const Operator*>, std::less<>> by_name_;
};

}  // namespace relight
