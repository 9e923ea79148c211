#include <filesystem>
#include <fstream>

#include "tests/fake_cuda/driver/driver.h"

namespace fake_cuda {
namespace {

/// The buffer that the options of a load give for its error.
class ErrorLog {
 public:
  ErrorLog(unsigned option_count, const JitOption* options, void** values) {
    for (unsigned i = 0; i < option_count; ++i) {
      if (options[i] == JitOption::error_log) {
        buffer_ = static_cast<char*>(values[i]);
      } else if (options[i] == JitOption::error_log_size) {
        capacity_ = reinterpret_cast<uintptr_t>(values[i]);
      } else {
        fail(Status::not_supported, "the stand-in lacks the option {}",
             static_cast<int>(options[i]));
      }
    }
  }

  void write(std::string_view text) const {
    if (buffer_ != nullptr && capacity_ > 0) buffer_[text.copy(buffer_, capacity_ - 1)] = '\0';
  }

 private:
  char* buffer_ = nullptr;
  unsigned capacity_ = 0;
};

void keep_copy(const std::string& text, const std::filesystem::path& directory) {
  std::error_code ignored;
  std::filesystem::create_directories(directory, ignored);
  const auto path = directory / message("{:016x}.ptx", std::hash<std::string>()(text));
  std::ofstream file(path);
  file << text << std::flush;
  require(file.good(), Status::invalid_value, "cannot write {}", path.string());
}

}  // namespace

Status cuModuleLoadDataEx(Handle* module, const void* image, unsigned option_count,
                          const JitOption* options, void** values) {
  return enter(__func__, [&](Context& context) {
    context.check_unsafe_call(this_thread().capture_mode);
    Handle& result = output(module);
    require(image != nullptr && (option_count == 0 || (options != nullptr && values != nullptr)),
            Status::invalid_value, "the image or the options are null");
    const std::string text = static_cast<const char*>(image);
    const Settings& settings = *driver().settings;
    if (!settings.ptx_directory.empty()) keep_copy(text, settings.ptx_directory);

    const ErrorLog log(option_count, options, values);
    try {
      result =
          context.modules.add(std::make_shared<Module>(text, settings.capability, context.memory));
    } catch (const Error& error) {
      log.write(error.what());
      throw;
    }
    log.write("");
    ++driver().counters.module_loads;
  });
}

Status cuModuleUnload(Handle module) {
  return enter(__func__, [&](Context& context) {
    context.check_unsafe_call(this_thread().capture_mode);
    context.drain();
    context.modules.remove(module);
    ++driver().counters.module_unloads;
  });
}

Status cuModuleGetFunction(Handle* function, Handle module, const char* name) {
  return enter(__func__, [&](Context& context) {
    require(name != nullptr, Status::invalid_value, "the name is null");
    const std::shared_ptr<const Module>& loaded = context.modules[module];
    output(function) = context.functions.add({loaded, &loaded->kernel(name)});
  });
}

Status cuLaunchKernel(Handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                      unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                      Handle stream, void** arguments, void** extra) {
  return enter(__func__, [&](Context& context) {
    context.submit_command(stream, context.prepare({function,
                                                    {grid_x, grid_y, grid_z},
                                                    {block_x, block_y, block_z},
                                                    shared_bytes,
                                                    arguments,
                                                    extra}));
    ++driver().counters.kernel_launches;
  });
}

}  // namespace fake_cuda
