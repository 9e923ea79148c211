# What the build needs to know of Linux and its linkers. runtime/system/ has the rest.

# LLVM names libraries that nothing here calls.
add_link_options(LINKER:--as-needed)

function(relight_link_as_library target exports)
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${exports})
  # Only the C interface is exported. The library stays loaded, as its threads and its caches may.
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${exports} LINKER:-z,nodelete LINKER:--gc-sections)
  # An RPATH, unlike a RUNPATH, lets the host's own apply too, and so its newer C++ library.
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
  # See runtime/system/linux_library_hooks.cpp.
  target_link_options(${target} PRIVATE LINKER:--wrap=__cxa_atexit,--wrap=_Znwm,--wrap=_ZdlPvm)
endfunction()
