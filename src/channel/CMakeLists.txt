ptxlab_layer(channel ptxlab_machine ptxlab_ptx)
ptxlab_embed_device_code(ptxlab_channel link.c device/library.cu -rdc=true)
file(RELATIVE_PATH headers_from_helper ${PTXLAB_FULL_HELPER_DIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
if(NOT PTXLAB_PORTABLE)
  set(source_headers ${PROJECT_SOURCE_DIR}/include)
endif()
set_property(SOURCE headers.c PROPERTY COMPILE_DEFINITIONS
  HEADERS_FROM_HELPER="${headers_from_helper}" SOURCE_HEADERS="${source_headers}")
