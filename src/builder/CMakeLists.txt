ptxlab_layer(builder ptxlab_runtime ptxlab_formula m)
