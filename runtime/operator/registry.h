#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "runtime/operator/composite.h"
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
  void add(Composite definition);

  /// Sets the `run_complex` of an operator that was added, by its name as `get` takes it.
  void extend_to_complex(std::string_view qualified_name, std::function<Value(Arguments)> kernel);
  /// Sets the `run_unsigned` of an operator that was added.
  void extend_to_unsigned(const Operator& op, std::function<Value(Arguments)> kernel);

  /// Gives each functional tensor operator the in-place and `out=` forms that it lacks, as
  /// composites that compute the result and then assign it. Nothing is added after this.
  void derive_writing_forms();

  /// The overloads with a name such as `aten::add`, of which there may be none.
  std::span<const Operator* const> overloads(std::string_view name) const;
  /// Finds an operator by a name such as `aten::add.Tensor`, or `aten::relu` for the unnamed
  /// overload.
  const Operator& get(std::string_view qualified_name) const;

  /// Every operator, with the derived forms last. The first use parses all composites.
  std::span<const std::reference_wrapper<const Operator>> operators() const;
  /// The operators that are not composites.
  const std::deque<Operator>& kernels() const { return kernels_; }

 private:
  /// The operators of one name. `complete` makes them of the definitions, at the first lookup.
  struct Overloads {
    std::vector<std::variant<const Operator*, Composite>> definitions;
    /// For an in-place name, the overloads from which it derives more.
    Overloads* functional = nullptr;

    std::atomic<bool> is_complete = false;
    std::vector<const Operator*> operators;
    std::list<Operator> composites;
  };

  void define(std::string_view name, std::variant<const Operator*, Composite> definition);
  /// The caller holds the mutex.
  void complete(Overloads& overloads) const;

  std::deque<Operator> kernels_;
  /// The place of each definition, in the order in which they were added.
  std::vector<std::pair<const Overloads*, size_t>> places_;
  bool derives_writing_forms_ = false;

  mutable std::mutex mutex_;
  mutable std::map<std::string, Overloads, std::less<>> by_name_;
  mutable std::vector<std::reference_wrapper<const Operator>> all_;
};

}  // namespace relight
