# find_package(ptxlab) gives the targets ptxlab::ptxlab (the shared library), ptxlab::static and ptxlab::command, and
# the functions of ptxlabKernels.cmake.
include("${CMAKE_CURRENT_LIST_DIR}/ptxlabTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/ptxlabKernels.cmake")
get_target_property(PTXLAB_EXECUTABLE ptxlab::command LOCATION)
set(PTXLAB_EXECUTABLE "${PTXLAB_EXECUTABLE}" CACHE INTERNAL "The ptxlab command")
