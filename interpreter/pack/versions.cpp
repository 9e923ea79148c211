#include "interpreter/pack/versions.h"

#include "compiler/target/named_targets.h"
#include "interpreter/pack/model_parts.h"
#include "interpreter/tiering/function.h"
#include "interpreter/tiering/policy.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

using SharedImage = std::shared_ptr<const LoadedImage>;

/// The image stays loaded while any of its functions is held.
template <class Function>
std::shared_ptr<const Function> function_in(const SharedImage& image, std::string_view text) {
  void* address = image->find(text);
  check(address != nullptr, "the pack lacks a kernel that one of its versions needs");
  const auto held = std::make_shared<std::pair<Function, SharedImage>>(
      reinterpret_cast<Function>(address), image);
  return {held, &held->first};
}

Backend backend_of(const Target& target, const SharedImage& image) {
  return {.target = target,
          .compile =
              [image](const Kernel& kernel) {
                return function_in<KernelFunction>(image, print_kernel(kernel));
              },
          .compile_region =
              [image](const Region& region) {
                return function_in<RegionFunction>(image, print_region(region));
              }};
}

}  // namespace

void save_versions(Module& module, Pack& pack) {
  const Value model = module.as_loaded();
  const ModelParts parts(model);
  pack.variables = parts.variables();
  pack.model = module.identity();
  for (auto& [name, saved] : pack.methods) {
    const Function& function = module.method(name);
    saved = {function.fingerprint(), function.policy().save()};
    for (SavedTrack& track : saved.tracks) parts.number_objects(track.profile);
  }
}

void check_fit(Module& module, const Pack& pack, const std::filesystem::path& path) {
  check(pack.model == module.identity(),
        "{}: the pack was made for another model; make it again with `relight compile`",
        path.string());
  for (const auto& [name, saved] : pack.methods) {
    check(module.method(name).fingerprint() == saved.fingerprint,
          "{}: the pack was made without the host's custom operators, which {}() uses",
          path.string(), name);
  }
}

void restore_versions(Module& module, const Pack& pack, const Backend* packed) {
  const Value model = module.as_loaded();
  const ModelParts parts(model);
  // Code must not fold what the rehearsed calls have shown that calls write.
  parts.make_variable(pack.variables);
  for (const auto& [name, saved] : pack.methods) {
    Function& function = module.method(name);
    for (SavedTrack track : saved.tracks) {
      parts.find_objects(track.profile);
      function.restore(std::move(track), packed);
    }
  }
}

void load_pack(Module& module, const std::filesystem::path& path) {
  check(module.options().device == Device::cpu, "{}: a pack has no code for a GPU", path.string());
  Pack pack = read_pack(path);
  check_fit(module, pack, path);
  if (const auto missing = find_target(pack.target).missing_feature()) {
    fail("{}: the pack needs a processor with {}; make it again with `--target {}`", path.string(),
         *missing, find_target("host").name);
  }
  const Backend packed =
      backend_of(pack.schedules(), std::make_shared<LoadedImage>(std::move(pack.image)));
  restore_versions(module, pack, &packed);
}

}  // namespace relight
