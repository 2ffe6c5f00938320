add_test(NAME api_frozen COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/frozen_test.py ${CMAKE_C_COMPILER})
