ptxlab_layer(sass ptxlab_base ptxlab_cubin Threads::Threads m)
