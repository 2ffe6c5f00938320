# Arguments: the Python to use, the engine that the tests need, and their modules.
function(ptxlab_studio_test name python)
  add_test(NAME studio_${name}
           COMMAND ${python} -B ${PROJECT_SOURCE_DIR}/tests/cli/main.py $<TARGET_FILE:ptxlab> ${ARGN})
  set(environment PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR} PTXLAB_NVDISASM=${PTXLAB_NVDISASM})
  set_tests_properties(studio_${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600 ENVIRONMENT "${environment}")
endfunction()

ptxlab_studio_test(server ${Python3_EXECUTABLE} cpu server_test)
ptxlab_studio_test(on_gpu ${Python3_EXECUTABLE} interp card_test)

# The page is the same in every build, and the server's tests give the sanitizers the same requests.
if(NOT PTXLAB_SANITIZERS)
  find_program(PTXLAB_PLAYWRIGHT_PYTHON python3 HINTS ${PROJECT_SOURCE_DIR}/.tools/venv/bin NO_CACHE)
  ptxlab_studio_test(page ${PTXLAB_PLAYWRIGHT_PYTHON} cpu page_test)
endif()
