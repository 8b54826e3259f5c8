extends: full.yaml
loss: {edge: 0, own_edge: 0, consistency: 0}
