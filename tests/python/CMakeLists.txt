# The package, on the library of this build. An interpreter that was built without the sanitizers cannot load them.
find_program(PTXLAB_TEST_PYTHON python HINTS ${PROJECT_SOURCE_DIR}/.tools/venv/bin DOC "A Python with NumPy, SymPy and Dask")
if(PTXLAB_SANITIZERS OR NOT PTXLAB_TEST_PYTHON)
  return()
endif()

foreach(name binding kernels formulas examples interface gpu)
  add_test(NAME python_${name} COMMAND ${PTXLAB_TEST_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set_tests_properties(
    python_${name}
    PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600
               ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/python;PTXLAB_LIBRARY=$<TARGET_FILE:ptxlab_shared>;PTXLAB_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache")
endforeach()

ptxlab_emulated_test(
  python_interface ${CMAKE_COMMAND} -E env PYTHONPATH=python PTXLAB_LIBRARY=$<TARGET_FILE:ptxlab_shared>
  PTXLAB_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache ${PTXLAB_TEST_PYTHON} -B tests/python/interface_test.py)
