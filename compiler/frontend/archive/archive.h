#pragma once

#include <functional>
#include <map>
#include <string>

#include "compiler/frontend/archive/unpickler.h"
#include "compiler/frontend/library.h"

namespace relight {

/// A saved TorchScript module, whichever container it came in.
struct Archive {
  /// The name of the file's format, for people to read.
  std::string format;
  SavedCode code;
  std::map<std::string, std::string> extra_files;
  /// These read from the container, which must still be there. The first gives a tuple.
  std::function<Value(ArchiveClasses&)> load_constants;
  std::function<Value(ArchiveClasses&)> load_module;
};

/// Opens what `torch.jit.save` writes. A mobile `.ptl` file is the same, with bytecode beside the
/// source.
Archive open_zip_archive(const ZipReader& zip);

/// Opens what `torch.jit.save_jit_module_to_flatbuffer` writes, and PyTorch Mobile if it is asked
/// to.
Archive open_flatbuffer_archive(std::string_view bytes);

}  // namespace relight
