# A short second stage, which teaches that what stands above the lidar's reach is not all sky,
# and gives the frames without edge labels an edge loss.
extends: shipped_stage1.yaml
start_from: runs/stage1/model
seed: 1
steps: 300
learning_rate: 0.0001
warmup_steps: 15
average_steps: 50
loss: {sky: 12, own_edge: 1}
