# Holds the manual to the product. The commands that need an installed relight, which are those of
# CMake and Python, run in tools/test-packages instead.
find_package(Python3 REQUIRED COMPONENTS Interpreter)

add_test(NAME manual/references
  COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/check_references.py)

function(add_page_test page folder)
  add_test(NAME manual/${page}
    COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/run_page.py docs/${page}.md ${folder}
      --path $<PATH:GET_PARENT_PATH,${relight_command}> ${ARGN}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

relight_command(host_command tutorial_host)
add_page_test(tutorial examples/tutorial
  --built ${host_command} --skip python --skip cmake)
add_page_test(slow-model examples)
add_page_test(softmax examples)
