ptxlab_layer(splice ptxlab_ptx ptxlab_sass)
