# Writes the definition of `build_name` to OUTPUT, given the VERSION and the project's ROOT.
file(GLOB_RECURSE sources RELATIVE ${ROOT}
  ${ROOT}/runtime/*.h ${ROOT}/runtime/*.cpp ${ROOT}/compiler/*.h ${ROOT}/compiler/*.cpp
  ${ROOT}/interpreter/*.h ${ROOT}/interpreter/*.cpp)
foreach(source ${sources})
  file(SHA256 ${ROOT}/${source} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA256 hash ${hashes})
string(SUBSTRING ${hash} 0 16 hash)

file(WRITE ${OUTPUT} "#include \"compiler/cache/build_name.h\"

std::string_view relight::build_name() { return \"${VERSION}+${hash}\"; }
")
