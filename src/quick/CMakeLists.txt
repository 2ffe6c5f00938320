ptxlab_layer(quick ptxlab_base ptxlab_ir ptxlab_ptx ptxlab_cubin ptxlab_sass)

file(GLOB recipes CONFIGURE_DEPENDS recipes/*.c)
target_sources(ptxlab_quick PRIVATE ${recipes})

# Its loops run two or three times, so vectorising and unrolling them only adds to the way in. A vector load of words
# that have just been stored one by one stalls, too.
target_compile_options(ptxlab_quick PRIVATE $<$<CONFIG:Release>:-O2 -fno-tree-vectorize -fno-tree-slp-vectorize>)
