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
    if (kind == FileKind::script_archive) return load_archive(open_zip_archive(*zip), evaluate);
    if (kind == FileKind::mobile_flatbuffer)
      return load_archive(open_flatbuffer_archive(text), evaluate);
    if (kind == FileKind::exported_program) return load_exported(*zip);
    check(kind == FileKind::text, "it is {}; {}", describe(kind), way_to_a_model(kind));
    source.text = std::move(text);
  } catch (const Error& error) {
    fail("{}: {}", path.string(), error.what());
  }
  // Its errors name the file themselves.
  return parse_program(std::move(source));
}

}  // namespace relight
