#include "compiler/frontend/archive/file_kind.h"

#include <cerrno>
#include <fstream>
#include <iterator>
#include <system_error>

#include "runtime/support/error.h"

namespace relight {
namespace {

constexpr size_t head_size = 1024;
constexpr std::string_view zip_magic = "PK\3\4";

FileKind kind_of_zip(const ZipReader& zip) {
  using enum FileKind;
  if (zip.has("archive_format") || zip.has("serialized_exported_program.json")) {
    return exported_program;
  }
  if (zip.has("model.json")) return first_script_archive;
  if (zip.has("constants.pkl")) return script_archive;
  return zip.has("data.pkl") ? saved_value : other_zip;
}

FileKind kind_of_head(std::string_view head) {
  using enum FileKind;
  const auto has_at = [&](size_t offset, std::string_view magic) {
    return offset < head.size() && head.substr(offset).starts_with(magic);
  };
  const bool is_binary = head.find('\0') != std::string_view::npos;
  if (head.empty()) return empty;
  if (has_at(0, "\xFF\xFE") || has_at(0, "\xFE\xFF")) return utf16_text;
  if (has_at(0, "version https://git-lfs")) return lfs_pointer;
  if (is_binary && has_at(4, "PTMF")) return mobile_flatbuffer;
  if (is_binary && has_at(8, "{\"")) return safetensors;
  if (has_at(0, "\x1F\x8B")) return gzip;
  if (has_at(0, "\x80")) return plain_pickle;
  // The tag of a model's first field, its IR version.
  if (has_at(0, "\x08")) return onnx;
  if (is_binary) return other_binary;
  return has_at(head.find_first_not_of(" \r\n"), "<") ? web_page : text;
}

OpenedFile opened(ZipReader zip) { return {.kind = kind_of_zip(zip), .zip = std::move(zip)}; }

bool is_read_whole(FileKind kind) {
  return kind == FileKind::text || kind == FileKind::mobile_flatbuffer;
}

}  // namespace

OpenedFile open_file(const std::filesystem::path& path, bool may_map) {
  std::ifstream file(path, std::ios::binary);
  if (!file) fail("{}", std::generic_category().message(errno));
  check(!std::filesystem::is_directory(path), "it is a folder, not a file");

  std::string head(head_size, '\0');
  head.resize(file.read(head.data(), head_size).gcount());
  if (head.starts_with(zip_magic)) {
    check(std::filesystem::is_regular_file(path), "an archive cannot be read from a pipe");
    return opened(ZipReader(path, may_map));
  }
  const FileKind kind = kind_of_head(head);
  if (!is_read_whole(kind)) return {.kind = kind};
  head.append(std::istreambuf_iterator<char>(file), {});
  return {.kind = kind, .text = std::move(head)};
}

OpenedFile open_bytes(std::string_view bytes) {
  if (bytes.starts_with(zip_magic)) return opened(ZipReader(std::as_bytes(std::span(bytes))));
  const FileKind kind = kind_of_head(bytes.substr(0, head_size));
  return {.kind = kind, .text = std::string(is_read_whole(kind) ? bytes : "")};
}

std::string_view describe(FileKind kind) {
  switch (kind) {
    case FileKind::script_archive:
      return "a TorchScript model";
    case FileKind::saved_value:
      return "a file of torch.save (a state dict or a pickled module, without code)";
    case FileKind::text:
      return "text";
    case FileKind::empty:
      return "an empty file";
    case FileKind::exported_program:
      return "a torch.export archive";
    case FileKind::first_script_archive:
      return "an archive in the format of PyTorch 1.2 and before";
    case FileKind::other_zip:
      return "a zip file of something else";
    case FileKind::gzip:
      return "a gzip file";
    case FileKind::plain_pickle:
      return "a plain pickle (as torch.save wrote before PyTorch 1.6)";
    case FileKind::mobile_flatbuffer:
      return "a PyTorch Mobile flatbuffer";
    case FileKind::onnx:
      return "an ONNX model";
    case FileKind::safetensors:
      return "a safetensors file (weights without code)";
    case FileKind::lfs_pointer:
      return "a Git LFS pointer (`git lfs pull` fetches the real file)";
    case FileKind::web_page:
      return "a web page (download the raw file)";
    case FileKind::utf16_text:
      return "UTF-16 text (save it as UTF-8)";
    case FileKind::other_binary:
      return "a binary file of an unknown format";
  }
  __builtin_unreachable();
}

std::string_view way_to_a_model(FileKind kind) {
  switch (kind) {
    case FileKind::saved_value:
    case FileKind::plain_pickle:
    case FileKind::safetensors:
      return "build the model in Python with these weights, and save it with "
             "torch.jit.save(torch.jit.script(model), path) or torch.export.save";
    case FileKind::first_script_archive:
      return "load it with torch.jit.load in a PyTorch that still reads it, such as 1.4, and save "
             "it again";
    case FileKind::other_zip:
    case FileKind::gzip:
      return "if there is a model inside, unpack it first";
    case FileKind::onnx:
      return "save the PyTorch model that it came from with torch.jit.save or torch.export.save";
    default:
      return "relight runs what torch.jit.save and torch.export.save write, TorchScript source and "
             "IR text";
  }
}

}  // namespace relight
