ptxlab_layer(cubin ptxlab_base zstd lz4)
