ptxlab_layer(sass ptxlab_base ptxlab_cubin Threads::Threads m)

file(GLOB tables CONFIGURE_DEPENDS tables/*.table)
set_source_files_properties(table.c PROPERTIES OBJECT_DEPENDS "${tables}"
                            COMPILE_DEFINITIONS SASS_TABLES="${CMAKE_CURRENT_SOURCE_DIR}/tables")
