# The first stage of the shipped `small`. Run it in two processes, as docs/training.md shows.
terms: Research and non-commercial use only, as some of its training data is.
# Zooming and cropping only narrow a lens. Without `stretch`, streets would teach about 50 degrees.
data:
  - {path: train, only: [nyu], weight: 47, trim: 8, dolly_chance: 0.25}  # Its white border would give it away.
  - {path: train, only: [kitti], weight: 13, find_sky: true, zoom: [0.85, 1.25], stretch: [0.6, 1]}
  - {path: train, only: [lyft, argoverse], weight: 8, find_sky: true, zoom: [0.8, 1.3], stretch: [0.7, 1]}
  - {path: train, only: [osd, uoc, m2t2, hololens, sun3d, tum], weight: 5}
  - {path: train, only: [dfd, replica], weight: 3}
  - {path: train, only: [hypersim, tartanair, iclnuim, infinigen], weight: 4}
  - {format: rendered, frames: 3000, seed: 0, weight: 20, zoom: [1, 1.2]}
validation:
  - {path: val, only: [nyu, kitti], every: 3}
  - {path: val, only: [sunrgbd, middlebury, ddad]}

sqe: weighed
steps: 8000
batch: 4
accumulate: 1
optimizer: muon
learning_rate: 0.001
encoder_rate_factor: 0.3
weight_decay: 0.08
average_steps: 300
augmentation:
  zoom: [0.85, 2.2]
  zoom_chance: 0.5
  sharpness: 0.8
  aspects: [0.5625, 0.75, 1, 1.33, 1.5, 1.78, 1.78, 2.2, 3.3]
loss: {depth: 10, absolute: 6, relative: 4, gradient: 10, flatness: 3, edge: 2, own_edge: 1, sky: 10, error: 0.5}
