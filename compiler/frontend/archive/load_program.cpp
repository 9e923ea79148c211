#include "compiler/frontend/archive/archive_program.h"
#include "compiler/frontend/archive/file_kind.h"
#include "compiler/frontend/export/exported_program.h"
#include "compiler/frontend/program.h"
#include "runtime/support/digest.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

std::unique_ptr<Program> load_zip(FileKind kind, const ZipReader& zip, const Evaluator& evaluate) {
  std::unique_ptr<Program> program = kind == FileKind::script_archive
                                         ? load_archive(open_zip_archive(zip), evaluate)
                                         : load_exported(zip);
  program->identity = zip.identity();
  zip.check_unchanged();
  return program;
}

std::unique_ptr<Program> load_flatbuffer(std::string_view bytes, const Evaluator& evaluate) {
  std::unique_ptr<Program> program = load_archive(open_flatbuffer_archive(bytes), evaluate);
  program->identity = digest(bytes);
  return program;
}

std::unique_ptr<Program> load(std::string name, const std::function<OpenedFile()>& open,
                              const Evaluator& evaluate) {
  Source source = {.name = std::move(name)};
  try {
    auto [kind, zip, text] = open();
    if (kind == FileKind::script_archive || kind == FileKind::exported_program)
      return load_zip(kind, *zip, evaluate);
    if (kind == FileKind::mobile_flatbuffer) return load_flatbuffer(text, evaluate);
    check(kind == FileKind::text, "it is {}; {}", describe(kind), way_to_a_model(kind));
    source.text = std::move(text);
  } catch (const Error& error) {
    error.rethrow_as(fmt::format("{}: {}", source.name, error.what()));
  }
  // Its errors name the file themselves.
  return parse_program(std::move(source));
}

}  // namespace

std::unique_ptr<Program> load_program(const std::filesystem::path& path, const Evaluator& evaluate,
                                      bool map_weights) {
  return load(path.string(), [&] { return open_file(path, map_weights); }, evaluate);
}

std::unique_ptr<Program> load_program_from_memory(std::string_view bytes,
                                                  const Evaluator& evaluate) {
  return load("<memory>", [&] { return open_bytes(bytes); }, evaluate);
}

}  // namespace relight
