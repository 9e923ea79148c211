#pragma once

#include <string>
#include <string_view>

#include "compiler/frontend/archive/pickled.h"
#include "compiler/frontend/archive/zip.h"
#include "runtime/containers.h"

namespace relight {

/// The classes that an archive's own source defines. Each method fails on any other name.
class ArchiveClasses {
 public:
  virtual ~ArchiveClasses() = default;

  /// An instance whose attributes are not yet set.
  virtual Ref<Object> create(const std::string& name) = 0;
  virtual Value enum_member(const std::string& name, const Value& value) = 0;
  /// Gives every attribute a value of its declared type, or fails.
  virtual void restore(const Ref<Object>& object, const Value& state) = 0;
};

/// Reads the member `NAME.pkl`, whose storages are the members `NAME/KEY`, onto the CPU.
///
/// The file is not trusted. It can build tensors, containers and instances of `classes`, if given,
/// and nothing else. The result has no cycle, and is small and shallow enough to walk recursively.
Value unpickle(const ZipReader& zip, std::string_view name, ArchiveClasses* classes = nullptr);
/// Also gives a result that is no value.
Pickled run_pickle(const ZipReader& zip, std::string_view name, ArchiveClasses* classes = nullptr);

}  // namespace relight
