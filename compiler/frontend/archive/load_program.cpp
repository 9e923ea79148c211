#include "compiler/frontend/archive/archive_program.h"
#include "compiler/frontend/archive/file_kind.h"
#include "compiler/frontend/export/exported_program.h"
#include "compiler/frontend/program.h"
#include "runtime/error.h"

namespace relight {

std::unique_ptr<Program> load_program(const std::filesystem::path& path,
                                      const Evaluator& evaluate) {
  Source source = {.name = path.string()};
  try {
    auto [kind, zip, text] = open_file(path);
    if (kind == FileKind::script_archive) return load_archive(*zip, evaluate);
    if (kind == FileKind::exported_program) return load_exported(*zip);
    check(kind == FileKind::text,
          "it is {}; relight runs what torch.jit.save and torch.export.save write, "
          "TorchScript source and IR text",
          describe(kind));
    source.text = std::move(text);
  } catch (const Error& error) {
    fail("{}: {}", path.string(), error.what());
  }
  // Its errors name the file themselves.
  return parse_program(std::move(source));
}

}  // namespace relight
