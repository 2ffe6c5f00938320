ptxlab_layer(quick ptxlab_base ptxlab_ir ptxlab_ptx ptxlab_cubin ptxlab_sass)

file(GLOB recipes CONFIGURE_DEPENDS recipes/*.c)
target_sources(ptxlab_quick PRIVATE ${recipes})
